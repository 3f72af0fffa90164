// AVX-512 with VBMI and VNNI: Ice Lake, Zen 4 and later.
#pragma once

#include <immintrin.h>

#define VARIANT_NAME "avx512"
#define VARIANT_TABLE fl_kernels_avx512
#define VEC 64
#define WINDOW 64
#define HAS_LOAD_SOME
#define HAS_STORE_SOME
#define HAS_GATHER
#define HAS_QUICK_LOOK_UP
#define MM(name) _mm512_##name
typedef __m512i raw;

#include "kernels/simd/types.h"
#include "kernels/simd/x86.h"

INLINE __mmask64 first_bytes(size_t bytes) { return _bzhi_u64(~0ull, (unsigned)bytes); }

INLINE vu8 load_some(const void *from, size_t bytes) {
    if (__builtin_constant_p(bytes) && bytes == 16)
        return (vu8)_mm512_zextsi128_si512(_mm_loadu_si128(from));
    if (__builtin_constant_p(bytes) && bytes == 8)
        return (vu8)_mm512_zextsi128_si512(_mm_loadl_epi64(from));
    return (vu8)_mm512_maskz_loadu_epi8(first_bytes(bytes), from);
}

INLINE void store_some(void *to, vu8 vector, size_t bytes) {
    _mm512_mask_storeu_epi8(to, first_bytes(bytes), (raw)vector);
}

INLINE vu8 in_order(vu8 packed) {
    const vi32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (vu8)_mm512_permutexvar_epi32((raw)order, (raw)packed);
}

INLINE vi32 widen(vu8 bytes) {
    return (vi32)_mm512_cvtepu8_epi32(_mm512_castsi512_si128((raw)bytes));
}

INLINE vu8 widen64(vu8 bytes) {
    return (vu8)_mm512_cvtepu8_epi64(_mm512_castsi512_si128((raw)bytes));
}

INLINE vu8 reversed(vu8 bytes) {
    const vi32 fours = {60, 56, 52, 48, 44, 40, 36, 32, 28, 24, 20, 16, 12, 8, 4, 0};
    return (vu8)_mm512_permutexvar_epi8((raw)(fours * 0x01010101 + 0x00010203), (raw)bytes);
}

INLINE vi16 pick(const uint8_t *row, const int32_t *origins, vu8 control) {
    raw window = _mm512_loadu_si512(row + origins[0]);
    return (vi16)_mm512_maskz_permutexvar_epi8(0x5555555555555555, (raw)control, window);
}

INLINE vi32 gather32(const uint8_t *base, vi32 offsets) {
    return (vi32)_mm512_i32gather_epi32((raw)offsets, base, 1);
}

INLINE vu8 to_f16(vf32 values) {
    return (vu8)_mm512_castsi256_si512(_mm512_cvtps_ph((__m512)values, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vi32 every_other(vi32 a, vi32 b, int first) {
    const vi32 evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (vi32)_mm512_permutex2var_epi32((raw)a, (raw)(evens + first), (raw)b);
}

INLINE vi32 evens32(vi32 a, vi32 b) { return every_other(a, b, 0); }
INLINE vi32 odds32(vi32 a, vi32 b) { return every_other(a, b, 1); }

INLINE vu8 look_up(const uint8_t table[256], vu8 bytes) {
    raw low = _mm512_permutex2var_epi8(_mm512_loadu_si512(table), (raw)bytes,
                                       _mm512_loadu_si512(table + 64));
    raw high = _mm512_permutex2var_epi8(_mm512_loadu_si512(table + 128), (raw)bytes,
                                        _mm512_loadu_si512(table + 192));
    return (vu8)_mm512_mask_blend_epi8(_mm512_movepi8_mask((raw)bytes), low, high);
}

INLINE bool any(vu8 bytes) { return _mm512_test_epi8_mask((raw)bytes, (raw)bytes) != 0; }
INLINE size_t first_set(vu8 bytes) { return _tzcnt_u64(_mm512_movepi8_mask((raw)bytes)); }
