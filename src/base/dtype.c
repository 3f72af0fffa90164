#include "base/dtype.h"

#include <math.h>
#include <string.h>

const fl_dtype_facts fl_dtypes[FL_DTYPES] = {
    [FL_U8] = {"uint8", 1, 0, UINT8_MAX},
    [FL_I8] = {"int8", 1, INT8_MIN, INT8_MAX},
    [FL_U16] = {"uint16", 2, 0, UINT16_MAX},
    [FL_I16] = {"int16", 2, INT16_MIN, INT16_MAX},
    [FL_U32] = {"uint32", 4, 0, UINT32_MAX},
    [FL_I32] = {"int32", 4, INT32_MIN, INT32_MAX},
    [FL_I64] = {"int64", 8, -0x1p53, 0x1p53}, // as far as a double is exact
    [FL_F16] = {"float16", 2, -INFINITY, INFINITY},
    [FL_BF16] = {"bfloat16", 2, -INFINITY, INFINITY},
    [FL_F32] = {"float32", 4, -INFINITY, INFINITY},
    [FL_F64] = {"float64", 8, -INFINITY, INFINITY},
};

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static uint32_t shift_to_even(uint32_t bits, int shift) {
    return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

uint16_t fl_to_f16(float value) {
    uint32_t sign = bits_of(value) >> 16 & 0x8000;
    float size = fabsf(value);
    if (isnan(value)) return 0x7e00;
    if (size >= 65520.0f) return sign | 0x7c00;
    if (size < 0x1p-14f) return sign | (uint32_t)lrintf(size * 0x1p24f);
    return sign | shift_to_even(bits_of(size) - ((127u - 15) << 23), 13);
}

uint16_t fl_to_bf16(float value) {
    return isnan(value) ? 0x7fc0 : shift_to_even(bits_of(value), 16);
}

static float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float from_f16(uint16_t half) {
    float size = from_bits((uint32_t)(half & 0x7fff) << 13) * 0x1p112f;
    if (size >= 65536) size = half & 0x3ff ? NAN : INFINITY;
    return half >> 15 ? -size : size;
}

#define READ_AS(type)                                                                              \
    for (size_t i = 0; i < count; i++) to[i] = ((const type *)from)[i];                            \
    return

void fl_read_doubles(const void *from, fl_dtype dtype, double *to, size_t count) {
    switch (dtype) {
    case FL_U8: READ_AS(uint8_t);
    case FL_I8: READ_AS(int8_t);
    case FL_U16: READ_AS(uint16_t);
    case FL_I16: READ_AS(int16_t);
    case FL_U32: READ_AS(uint32_t);
    case FL_I32: READ_AS(int32_t);
    case FL_I64: READ_AS(int64_t);
    case FL_F16:
    case FL_BF16:
        for (const uint16_t *half = from; count--; half++)
            *to++ = dtype == FL_F16 ? from_f16(*half) : from_bits((uint32_t)*half << 16);
        return;
    case FL_F32: READ_AS(float);
    default: READ_AS(double);
    }
}

static inline int64_t nearest_within(double value, double lowest, double highest) {
    value = value > lowest ? value : lowest; // NaN too
    value = value < highest ? value : highest;
    return (int64_t)(value + copysign(0.5, value));
}

#define WRITE_AS(type, expression)                                                                 \
    for (size_t i = 0; i < count; i++) ((type *)to)[i] = (type)(expression);                       \
    return

void fl_write_doubles(const double *from, void *to, fl_dtype dtype, size_t count) {
    double lowest = fl_dtypes[dtype].lowest, highest = fl_dtypes[dtype].highest;
    switch (dtype) {
    case FL_U8: WRITE_AS(uint8_t, nearest_within(from[i], lowest, highest));
    case FL_I8: WRITE_AS(int8_t, nearest_within(from[i], lowest, highest));
    case FL_U16: WRITE_AS(uint16_t, nearest_within(from[i], lowest, highest));
    case FL_I16: WRITE_AS(int16_t, nearest_within(from[i], lowest, highest));
    case FL_U32: WRITE_AS(uint32_t, nearest_within(from[i], lowest, highest));
    case FL_I32: WRITE_AS(int32_t, nearest_within(from[i], lowest, highest));
    case FL_I64: WRITE_AS(int64_t, nearest_within(from[i], lowest, highest));
    case FL_F16: WRITE_AS(uint16_t, fl_to_f16((float)from[i]));
    case FL_BF16: WRITE_AS(uint16_t, fl_to_bf16((float)from[i]));
    case FL_F32: WRITE_AS(float, from[i]);
    default: WRITE_AS(double, from[i]);
    }
}
