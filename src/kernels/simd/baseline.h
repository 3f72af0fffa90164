// What every CPU has: SSE2 on x86-64, and elsewhere what the compiler makes of plain loops.
#pragma once

#include "base/dtype.h"

#define VARIANT_NAME "baseline"
#define VARIANT_TABLE fl_kernels_baseline
#define VEC 16
#define WINDOW 16

#include "kernels/simd/types.h"

// The vector whose element i is the expression.
#define BY_ELEMENT(type, ...)                                                                      \
    type result = {0};                                                                             \
    for (int i = 0; i < (int)(VEC / sizeof result[0]); i++) result[i] = (__VA_ARGS__);             \
    return result

#ifdef __SSE2__
#include <emmintrin.h>
#define MM(name) _mm_##name
typedef __m128i raw;
#include "kernels/simd/x86.h"
#else
INLINE vu8 zip8_low(vu8 a, vu8 b) { BY_ELEMENT(vu8, (i % 2 ? b : a)[i / 2]); }
INLINE vu8 zip8_high(vu8 a, vu8 b) { BY_ELEMENT(vu8, (i % 2 ? b : a)[8 + i / 2]); }
INLINE vi16 zip16_low(vi16 a, vi16 b) { BY_ELEMENT(vi16, (i % 2 ? b : a)[i / 2]); }
INLINE vi16 zip16_high(vi16 a, vi16 b) { BY_ELEMENT(vi16, (i % 2 ? b : a)[4 + i / 2]); }
INLINE vi16 pack16(vi32 a, vi32 b) {
    BY_ELEMENT(vi16, fl_clamp((i < 4 ? a : b)[i % 4], INT16_MIN, INT16_MAX));
}
INLINE vu8 pack8(vi16 a, vi16 b) { BY_ELEMENT(vu8, fl_clamp((i < 8 ? a : b)[i % 8], 0, 255)); }
INLINE vi32 madd(vi32 sum, vi16 a, vi16 b) {
    BY_ELEMENT(vi32, sum[i] + a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]);
}
INLINE vi16 min16(vi16 a, vi16 b) { BY_ELEMENT(vi16, fl_min(a[i], b[i])); }
INLINE vi16 max16(vi16 a, vi16 b) { BY_ELEMENT(vi16, fl_max(a[i], b[i])); }
INLINE vu16 mulhi(vu16 a, vu16 b) { BY_ELEMENT(vu16, (uint32_t)a[i] * b[i] >> 16); }
#endif

INLINE vu8 look_up(const uint8_t table[256], vu8 bytes) { BY_ELEMENT(vu8, table[bytes[i]]); }

INLINE vi32 evens32(vi32 a, vi32 b) { return (vi32){a[0], a[2], b[0], b[2]}; }
INLINE vi32 odds32(vi32 a, vi32 b) { return (vi32){a[1], a[3], b[1], b[3]}; }
INLINE vu8 in_order(vu8 packed) { return packed; }
INLINE vi32 widen(vu8 bytes) { return (vi32)zip16_low((vi16)zip8_low(bytes, (vu8){0}), (vi16){0}); }
INLINE vu8 widen64(vu8 bytes) { return (vu8)(vi32){bytes[0], 0, bytes[1], 0}; }
INLINE vu8 reversed(vu8 bytes) { BY_ELEMENT(vu8, bytes[VEC - 1 - i]); }

INLINE vi16 pick(const uint8_t *row, const int32_t *origins, vu8 control) {
    BY_ELEMENT(vi16, row[origins[0] + control[2 * i]]);
}

INLINE vu8 to_f16(vf32 values) {
    vu16 halves = {0};
    for (int i = 0; i < LANES; i++) halves[i] = fl_to_f16(values[i]);
    return (vu8)halves;
}

INLINE bool any(vu8 bytes) {
    uint64_t halves[2];
    memcpy(halves, &bytes, VEC);
    return (halves[0] | halves[1]) != 0;
}
