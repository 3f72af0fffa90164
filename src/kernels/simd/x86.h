// The primitives that SSE2, AVX2 and AVX-512 spell alike but for the prefix that MM adds.
#pragma once

INLINE vu8 zip8_low(vu8 a, vu8 b) { return (vu8)MM(unpacklo_epi8)((raw)a, (raw)b); }
INLINE vu8 zip8_high(vu8 a, vu8 b) { return (vu8)MM(unpackhi_epi8)((raw)a, (raw)b); }
INLINE vi16 zip16_low(vi16 a, vi16 b) { return (vi16)MM(unpacklo_epi16)((raw)a, (raw)b); }
INLINE vi16 zip16_high(vi16 a, vi16 b) { return (vi16)MM(unpackhi_epi16)((raw)a, (raw)b); }
INLINE vi16 pack16(vi32 a, vi32 b) { return (vi16)MM(packs_epi32)((raw)a, (raw)b); }
INLINE vu8 pack8(vi16 a, vi16 b) { return (vu8)MM(packus_epi16)((raw)a, (raw)b); }

INLINE vi32 madd(vi32 sum, vi16 a, vi16 b) {
#if VEC == 64
    return (vi32)_mm512_dpwssd_epi32((raw)sum, (raw)a, (raw)b);
#else
    return sum + (vi32)MM(madd_epi16)((raw)a, (raw)b);
#endif
}

INLINE vi16 min16(vi16 a, vi16 b) { return (vi16)MM(min_epi16)((raw)a, (raw)b); }
INLINE vi16 max16(vi16 a, vi16 b) { return (vi16)MM(max_epi16)((raw)a, (raw)b); }
INLINE vu16 mulhi(vu16 a, vu16 b) { return (vu16)MM(mulhi_epu16)((raw)a, (raw)b); }

#define HAS_STREAMING
INLINE void stream(void *to, vu8 vector) { MM(stream_ps)(to, (vf32)vector); }
INLINE void end_streaming(void) { _mm_sfence(); }
