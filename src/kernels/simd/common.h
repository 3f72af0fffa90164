// Helpers that are the same for every instruction set.
#pragma once

#ifndef HAS_LOAD_SOME
INLINE vu8 load_some(const void *from, size_t bytes) {
    vu8 vector = {0};
    memcpy(&vector, from, bytes);
    return vector;
}
#endif

#ifndef HAS_STORE_SOME
INLINE void store_some(void *to, vu8 vector, size_t bytes) { memcpy(to, &vector, bytes); }
#endif

#ifndef HAS_GATHER
INLINE vi32 gather32(const uint8_t *base, vi32 offsets) {
    int32_t words[LANES];
    for (int i = 0; i < LANES; i++) memcpy(&words[i], base + offsets[i], 4);
    vi32 vector;
    memcpy(&vector, words, VEC);
    return vector;
}
#endif

#if VEC == 16
INLINE size_t first_set(vu8 bytes) {
    uint64_t halves[2];
    memcpy(halves, &bytes, VEC);
    return halves[0]   ? __builtin_ctzll(halves[0]) / 8
           : halves[1] ? 8 + __builtin_ctzll(halves[1]) / 8
                       : VEC;
}
#endif

#ifndef HAS_STREAMING
INLINE void stream(void *to, vu8 vector) { memcpy(to, &vector, VEC); }
INLINE void end_streaming(void) {}
#endif

// The first `bytes` of a vector, with zeros after them. A constant size is one instruction.
INLINE vu8 load(const void *from, size_t bytes) {
    if (!__builtin_constant_p(bytes) || bytes != VEC) return load_some(from, bytes);
    vu8 vector;
    memcpy(&vector, from, VEC);
    return vector;
}

INLINE void store(void *to, vu8 vector, size_t bytes) {
    if (__builtin_constant_p(bytes))
        memcpy(to, &vector, bytes);
    else
        store_some(to, vector, bytes);
}

INLINE vi32 splat32(int32_t value) { return (vi32){0} + value; }
INLINE vi16 weight_pair(int low, int high) {
    return (vi16)splat32((int32_t)((uint16_t)low | (uint32_t)high << 16));
}

INLINE vi16 splat16(int value) { return (vi16){0} + (int16_t)value; }
INLINE vi16 clamp16(vi16 values, int low, int high) {
    return min16(max16(values, splat16(low)), splat16(high));
}
INLINE vi16 abs16(vi16 values) { return max16(values, -values); }

// `mask` is the result of a comparison.
#define SELECT(mask, yes, no) (((mask) & (yes)) | (~(mask) & (no)))

INLINE vi16 low_half(vu8 bytes) { return (vi16)zip8_low(bytes, (vu8){0}); }
INLINE vi16 high_half(vu8 bytes) { return (vi16)zip8_high(bytes, (vu8){0}); }
INLINE vf32 as_floats(vi32 values) { return __builtin_convertvector(values, vf32); }
INLINE vi32 truncated(vf32 values) { return __builtin_convertvector(values, vi32); }

// Four vectors of sums from a vector of bytes, in the order that pack_sums undoes.
typedef struct {
    vi32 part[4];
} byte_sums;

INLINE byte_sums start_sums(int32_t value) {
    vi32 start = splat32(value);
    return (byte_sums){{start, start, start, start}};
}

INLINE byte_sums add_weighted(byte_sums sums, vu8 a, vu8 b, vi16 weights) {
    vu8 low = zip8_low(a, b), high = zip8_high(a, b), zero = {0};
    return (byte_sums){{
        madd(sums.part[0], (vi16)zip8_low(low, zero), weights),
        madd(sums.part[1], (vi16)zip8_high(low, zero), weights),
        madd(sums.part[2], (vi16)zip8_low(high, zero), weights),
        madd(sums.part[3], (vi16)zip8_high(high, zero), weights),
    }};
}

INLINE vu8 pack_sums(byte_sums sums, int shift) {
    return pack8(pack16(sums.part[0] >> shift, sums.part[1] >> shift),
                 pack16(sums.part[2] >> shift, sums.part[3] >> shift));
}

// Runs the body over `total` elements, `step` at a time, with `at` and `some` saying which. The
// last run overlaps the one before, so `some` is less than `step` only for a very short row.
#define FOR_VECTORS(total, step, ...)                                                              \
    do {                                                                                           \
        if ((total) < (size_t)(step)) {                                                            \
            const size_t at = 0, some = (total);                                                   \
            __VA_ARGS__;                                                                           \
            break;                                                                                 \
        }                                                                                          \
        const size_t some = (step), last = (total) - some;                                         \
        for (size_t at = 0;; at = at + some < last ? at + some : last) {                           \
            __VA_ARGS__;                                                                           \
            if (at == last) break;                                                                 \
        }                                                                                          \
    } while (0)
