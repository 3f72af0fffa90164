// AVX2, with F16C, BMI and MOVBE, which every such CPU has.
#pragma once

#include <immintrin.h>

#define VARIANT_NAME "avx2"
#define VARIANT_TABLE fl_kernels_avx2
#define VEC 32
#define WINDOW 16
#define HAS_LOAD_SOME
#define HAS_GATHER
#define MM(name) _mm256_##name
typedef __m256i raw;

#include "kernels/simd/types.h"
#include "kernels/simd/x86.h"

INLINE vu8 load_some(const void *from, size_t bytes) {
    vu8 vector = {0};
    if (__builtin_constant_p(bytes) && bytes == 8)
        return (vu8)_mm256_zextsi128_si256(_mm_loadl_epi64(from));
    if (__builtin_constant_p(bytes) && bytes == 4)
        return (vu8)_mm256_zextsi128_si256(_mm_loadu_si32(from));
    memcpy(&vector, from, bytes);
    return vector;
}

INLINE vu8 in_order(vu8 packed) {
    return (vu8)_mm256_permutevar8x32_epi32((raw)packed, (raw)(vi32){0, 4, 1, 5, 2, 6, 3, 7});
}

INLINE vi32 widen(vu8 bytes) {
    return (vi32)_mm256_cvtepu8_epi32(_mm256_castsi256_si128((raw)bytes));
}

INLINE vu8 widen64(vu8 bytes) {
    return (vu8)_mm256_cvtepu8_epi64(_mm256_castsi256_si128((raw)bytes));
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

INLINE vi32 evens32(vi32 a, vi32 b) {
    return (vi32)_mm256_permute4x64_epi64((raw)_mm256_shuffle_ps((vf32)a, (vf32)b, 0x88), 0xd8);
}

INLINE vi32 odds32(vi32 a, vi32 b) {
    return (vi32)_mm256_permute4x64_epi64((raw)_mm256_shuffle_ps((vf32)a, (vf32)b, 0xdd), 0xd8);
}

// Sixteen entries at a time. An index from another sixteen saturates to one that gives zero.
INLINE vu8 look_up(const uint8_t table[256], vu8 bytes) {
    vu8 found = {0};
#pragma GCC unroll 16
    for (int start = 0; start < 256; start += 16, bytes -= 16) {
        raw entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + start)));
        found |=
            (vu8)_mm256_shuffle_epi8(entries, _mm256_adds_epu8((raw)bytes, _mm256_set1_epi8(0x70)));
    }
    return found;
}

INLINE bool any(vu8 bytes) { return !_mm256_testz_si256((raw)bytes, (raw)bytes); }
INLINE size_t first_set(vu8 bytes) {
    return _tzcnt_u32((uint32_t)_mm256_movemask_epi8((raw)bytes));
}
