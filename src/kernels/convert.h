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

INLINE void to_float_as(const uint8_t *from, uint8_t *to, fl_dtype dtype, float scale, float bias,
                        size_t count) {
    const size_t size = dtype == FL_F32 ? 4 : 2;
    FOR_VECTORS(count, LANES, {
        vf32 values = __builtin_convertvector(widen(load(from + at, some)), vf32) * scale + bias;
        vu8 bytes = dtype == FL_F32   ? (vu8)values
                    : dtype == FL_F16 ? to_f16(values)
                                      : to_bf16(values);
        store(to + at * size, bytes, some * size);
    });
}

static void to_float(const uint8_t *from, void *to, fl_dtype dtype, float scale, float bias,
                     size_t count) {
    if (dtype == FL_F32)
        to_float_as(from, to, FL_F32, scale, bias, count);
    else if (dtype == FL_F16)
        to_float_as(from, to, FL_F16, scale, bias, count);
    else
        to_float_as(from, to, FL_BF16, scale, bias, count);
}

static void to_int64(const uint8_t *restrict from, int64_t *restrict to, size_t count) {
    for (size_t i = 0; i < count; i++) to[i] = from[i];
}

// ITU-R 601 luma in Pillow's 16-bit fixed point. Green's weight, 38470, is too large for an
// int16, so it is split between the two pairs.
INLINE vu8 luma(vu8 red, vu8 green, vu8 blue) {
    byte_sums sums = add_weighted(start_sums(0x8000), red, green, weight_pair(19595, 19235));
    return pack_sums(add_weighted(sums, blue, green, weight_pair(7471, 19235)), 16);
}

static void grey(const uint8_t *const from[3], uint8_t *to, size_t count) {
    const uint8_t *red = from[0], *green = from[1], *blue = from[2];
    FOR_VECTORS(count, VEC, {
        store(to + at, luma(load(red + at, some), load(green + at, some), load(blue + at, some)),
              some);
    });
}
