// NEON on 64-bit Arm.
#pragma once

#include <arm_neon.h>

#define VARIANT_NAME "neon"
#define VARIANT_TABLE fl_kernels_neon
#define VEC 16
#define WINDOW 16

#include "kernels/simd/types.h"

INLINE vu8 zip8_low(vu8 a, vu8 b) { return (vu8)vzip1q_u8((uint8x16_t)a, (uint8x16_t)b); }
INLINE vu8 zip8_high(vu8 a, vu8 b) { return (vu8)vzip2q_u8((uint8x16_t)a, (uint8x16_t)b); }
INLINE vi16 zip16_low(vi16 a, vi16 b) { return (vi16)vzip1q_s16((int16x8_t)a, (int16x8_t)b); }
INLINE vi16 zip16_high(vi16 a, vi16 b) { return (vi16)vzip2q_s16((int16x8_t)a, (int16x8_t)b); }

INLINE vi16 pack16(vi32 a, vi32 b) {
    return (vi16)vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b);
}

INLINE vu8 pack8(vi16 a, vi16 b) {
    return (vu8)vqmovun_high_s16(vqmovun_s16((int16x8_t)a), (int16x8_t)b);
}

INLINE vi32 evens32(vi32 a, vi32 b) { return (vi32)vuzp1q_s32((int32x4_t)a, (int32x4_t)b); }
INLINE vi32 odds32(vi32 a, vi32 b) { return (vi32)vuzp2q_s32((int32x4_t)a, (int32x4_t)b); }
INLINE vu8 in_order(vu8 packed) { return packed; }

INLINE vi32 madd(vi32 sum, vi16 a, vi16 b) {
    int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b));
    return sum + (vi32)vpaddq_s32(low, vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

INLINE vi32 widen(vu8 bytes) {
    return (vi32)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8((uint8x16_t)bytes))));
}

INLINE vu8 widen64(vu8 bytes) { return (vu8)vmovl_s32(vget_low_s32((int32x4_t)widen(bytes))); }

INLINE vu8 reversed(vu8 bytes) {
    uint8x16_t halves = vrev64q_u8((uint8x16_t)bytes);
    return (vu8)vextq_u8(halves, halves, 8);
}

INLINE vi16 pick(const uint8_t *row, const int32_t *origins, vu8 control) {
    return (vi16)vqtbl1q_u8(vld1q_u8(row + origins[0]), (uint8x16_t)control);
}

INLINE vu8 to_f16(vf32 values) {
    float16x4_t halves = vcvt_f16_f32((float32x4_t)values);
    return (vu8)vcombine_f16(halves, halves);
}

INLINE vi16 min16(vi16 a, vi16 b) { return (vi16)vminq_s16((int16x8_t)a, (int16x8_t)b); }
INLINE vi16 max16(vi16 a, vi16 b) { return (vi16)vmaxq_s16((int16x8_t)a, (int16x8_t)b); }

INLINE vu16 mulhi(vu16 a, vu16 b) {
    uint32x4_t low = vmull_u16(vget_low_u16((uint16x8_t)a), vget_low_u16((uint16x8_t)b));
    uint32x4_t high = vmull_high_u16((uint16x8_t)a, (uint16x8_t)b);
    return (vu16)vuzp2q_u16((uint16x8_t)low, (uint16x8_t)high);
}

INLINE vu8 look_up(const uint8_t table[256], vu8 bytes) {
    uint8x16_t found = vdupq_n_u8(0);
#pragma GCC unroll 4
    for (int start = 0; start < 256; start += 64, bytes -= 64)
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + start), (uint8x16_t)bytes);
    return (vu8)found;
}

INLINE bool any(vu8 bytes) { return vmaxvq_u32((uint32x4_t)bytes) != 0; }
