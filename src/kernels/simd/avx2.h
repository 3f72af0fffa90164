// AVX2, with F16C, which every such CPU has.
#pragma once

#include <immintrin.h>

#define VARIANT_NAME "avx2"
#define VARIANT_TABLE fl_kernels_avx2
#define VEC 32
#define WINDOW 16
#define HAS_GATHER
#define MM(name) _mm256_##name
typedef __m256i raw;

#include "kernels/simd/types.h"
#include "kernels/simd/x86.h"

INLINE vu8 in_order(vu8 packed) {
    return (vu8)_mm256_permutevar8x32_epi32((raw)packed, (raw)(vi32){0, 4, 1, 5, 2, 6, 3, 7});
}

INLINE vi32 widen(vu8 bytes) {
    return (vi32)_mm256_cvtepu8_epi32(_mm256_castsi256_si128((raw)bytes));
}

INLINE vu8 reversed(vu8 bytes) {
    const vi32 fours = {12, 8, 4, 0, 12, 8, 4, 0};
    raw halves = _mm256_shuffle_epi8((raw)bytes, (raw)(fours * 0x01010101 + 0x00010203));
    return (vu8)_mm256_permute2x128_si256(halves, halves, 1);
}

INLINE vi16 pick(const uint8_t *row, const int32_t *origins, vu8 control) {
    raw windows = _mm256_set_m128i(_mm_loadu_si128((const void *)(row + origins[1])),
                                   _mm_loadu_si128((const void *)(row + origins[0])));
    return (vi16)_mm256_shuffle_epi8(windows, (raw)control);
}

INLINE vi32 gather32(const uint8_t *base, vi32 offsets) {
    return (vi32)_mm256_i32gather_epi32((const void *)base, (raw)offsets, 1);
}

INLINE vu8 to_f16(vf32 values) {
    return (vu8)_mm256_castsi128_si256(_mm256_cvtps_ph((__m256)values, _MM_FROUND_TO_NEAREST_INT));
}
