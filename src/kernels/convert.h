// From 8-bit and 16-bit values to the types that batches have.
#pragma once

INLINE vu8 to_bf16(vf32 values) {
    vu32 bits = (vu32)values;
    vi32 rounded = (vi32)(bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    typedef int16_t half_vector __attribute__((vector_size(VEC / 2)));
    half_vector halves = __builtin_convertvector(rounded, half_vector);
    vu8 result = {0};
    memcpy(&result, &halves, sizeof halves);
    return result;
}

// Fills whole cache lines without first reading them, where `cold` and the alignment allow it.
#define FOR_OUTPUT(to, count, step, size, cold, ...)                                               \
    do {                                                                                           \
        if (!(cold) || ((uintptr_t)(to) | (count) * (size)) % 64) {                                \
            FOR_VECTORS(count, step,                                                               \
                        store((uint8_t *)(to) + at * (size), (__VA_ARGS__), some * (size)));       \
            break;                                                                                 \
        }                                                                                          \
        for (size_t at = 0, some = (step); at < (count); at += some)                               \
            stream((uint8_t *)(to) + at * (size), (__VA_ARGS__));                                  \
    } while (0)

// Elements `at` onwards.
INLINE vf32 floats_of(const uint8_t *from, fl_dtype stored, size_t at, size_t count) {
    if (stored == FL_U8) return as_floats(widen(load(from + at, count)));
    typedef uint16_t half_vector __attribute__((vector_size(VEC / 2)));
    half_vector words = {0};
    memcpy(&words, from + 2 * at, 2 * count);
    vu32 wide = __builtin_convertvector(words, vu32);
    return as_floats(stored == FL_U16 ? (vi32)wide : (vi32)(wide << 16) >> 16);
}

INLINE void to_float_from(const uint8_t *from, fl_dtype stored, void *to, fl_dtype dtype,
                          float scale, float bias, size_t count, bool cold) {
#define SCALED (floats_of(from, stored, at, some) * scale + bias)
    if (dtype == FL_F32)
        FOR_OUTPUT(to, count, LANES, 4, cold, (vu8)SCALED);
    else if (dtype == FL_F16)
        FOR_OUTPUT(to, count, LANES, 2, false, to_f16(SCALED));
    else
        FOR_OUTPUT(to, count, LANES, 2, false, to_bf16(SCALED));
#undef SCALED
}

static void to_float(const uint8_t *from, fl_dtype stored, void *to, fl_dtype dtype, float scale,
                     float bias, size_t count, bool cold) {
    if (stored == FL_U8)
        to_float_from(from, FL_U8, to, dtype, scale, bias, count, cold);
    else if (stored == FL_U16)
        to_float_from(from, FL_U16, to, dtype, scale, bias, count, cold);
    else
        to_float_from(from, FL_I16, to, dtype, scale, bias, count, cold);
}

static void to_int64(const uint8_t *from, int64_t *to, size_t count, bool cold) {
    FOR_OUTPUT(to, count, VEC / 8, 8, cold, widen64(load(from + at, some)));
}

static void end_cold_writes(void) { end_streaming(); }
