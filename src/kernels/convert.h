// From 8-bit values to the types that batches have.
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

INLINE vf32 scaled(const uint8_t *from, size_t count, float scale, float bias) {
    return as_floats(widen(load(from, count))) * scale + bias;
}

static void to_float(const uint8_t *from, void *to, fl_dtype dtype, float scale, float bias,
                     size_t count, bool cold) {
    if (dtype == FL_F32)
        FOR_OUTPUT(to, count, LANES, 4, cold, (vu8)scaled(from + at, some, scale, bias));
    else if (dtype == FL_F16)
        FOR_OUTPUT(to, count, LANES, 2, false, to_f16(scaled(from + at, some, scale, bias)));
    else
        FOR_OUTPUT(to, count, LANES, 2, false, to_bf16(scaled(from + at, some, scale, bias)));
}

static void to_int64(const uint8_t *from, int64_t *to, size_t count, bool cold) {
    FOR_OUTPUT(to, count, VEC / 8, 8, cold, widen64(load(from + at, some)));
}

static void end_cold_writes(void) { end_streaming(); }
