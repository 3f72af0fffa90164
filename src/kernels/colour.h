// Colour changes on 8-bit planes, with Pillow's arithmetic.
#pragma once

#include <math.h>

// ITU-R 601 luma in 16-bit fixed point. Green's weight, 38470, is too large for an int16, so it is
// split between the two pairs.
INLINE vu8 luma(vu8 red, vu8 green, vu8 blue) {
    byte_sums sums = add_weighted(start_sums(0x8000), red, green, weight_pair(19595, 19235));
    return pack_sums(add_weighted(sums, blue, green, weight_pair(7471, 19235)), 16);
}

INLINE vu8 luma_at(const uint8_t *const rows[3], size_t at, size_t some) {
    return luma(load(rows[0] + at, some), load(rows[1] + at, some), load(rows[2] + at, some));
}

static void grey(const uint8_t *const from[3], uint8_t *to, size_t count) {
    const uint8_t *const in[] = {from[0], from[1], from[2]};
    FOR_VECTORS(count, VEC, store(to + at, luma_at(in, at, some), some));
}

static uint64_t sum_of_grey(const uint8_t *const from[3], size_t count) {
    enum { RUN = 1 << 20 }; // pixels that 32-bit sums can take
    uint64_t total = 0;
    for (size_t at = 0; at < count;) {
        vi32 sums = {0};
        for (size_t end = count - at < RUN ? count : at + RUN; at < end; at += VEC) {
            vu8 greys = end - at >= VEC ? luma_at(from, at, VEC) : luma_at(from, at, end - at);
            sums = madd(sums, (vi16)(((vu16)greys & 0xff) + ((vu16)greys >> 8)), splat16(1));
        }
        for (int i = 0; i < LANES; i++) total += (uint64_t)sums[i];
    }
    return total;
}

static void extend_range(const uint8_t *from, size_t count, uint8_t range[2]) {
    uint8_t lowest = range[0], highest = range[1];
    for (size_t i = 0; i < count; i++) {
        lowest = from[i] < lowest ? from[i] : lowest;
        highest = from[i] > highest ? from[i] : highest;
    }
    range[0] = lowest;
    range[1] = highest;
}

static void mask_bytes(const uint8_t *from, int keep, int threshold, uint8_t *to, size_t count) {
    const uint8_t inversion = threshold < 256 ? 255 : 0;
    FOR_VECTORS(count, VEC, {
        vu8 kept = load(from + at, some) & (uint8_t)keep;
        store(to + at, kept ^ ((vu8)(kept >= (uint8_t)threshold) & inversion), some);
    });
}

// base + factor * (value - base), to the nearest level, clamped.
typedef struct {
    vi16 weights;
    int shift, start;
} mixer;

INLINE mixer mixer_for(double factor) {
    factor = fmin(fmax(factor, -256), 256); // any more changes nothing
    int shift = 14;
    while (fmax(fabs(factor), fabs(1 - factor)) * (1 << shift) > INT16_MAX - 1) shift--;
    int weight = (int)lrint(factor * (1 << shift));
    // The rounding of the weights must not take a whole result to just below itself.
    int start = (shift > 8 ? 128 : 0) + (1 << (shift - 1));
    return (mixer){weight_pair((1 << shift) - weight, weight), shift, start};
}

INLINE vu8 mix(mixer how, vu8 base, vu8 values) {
    return pack_sums(add_weighted(start_sums(how.start), base, values, how.weights), how.shift);
}

static void stretch(const uint8_t *from, int base, double factor, uint8_t *to, size_t count) {
    const mixer how = mixer_for(factor);
    const vu8 bases = (vu8){0} + (uint8_t)base;
    FOR_VECTORS(count, VEC, store(to + at, mix(how, bases, load(from + at, some)), some));
}

static void saturate(const uint8_t *const from[3], double factor, uint8_t *const to[3],
                     size_t count) {
    const uint8_t *const in[] = {from[0], from[1], from[2]};
    uint8_t *const out[] = {to[0], to[1], to[2]};
    const mixer how = mixer_for(factor);
    FOR_VECTORS(count, VEC, {
        const vu8 rgb[] = {load(in[0] + at, some), load(in[1] + at, some), load(in[2] + at, some)};
        vu8 greys = luma(rgb[0], rgb[1], rgb[2]);
        for (int c = 0; c < 3; c++) store(out[c] + at, mix(how, greys, rgb[c]), some);
    });
}

// Weights of 1 round a centre of 5, over 13. Even and odd bytes are summed apart.
INLINE vu8 smoothed(const uint8_t *const rows[3], size_t at, size_t some) {
    vu16 centre = (vu16)load(rows[1] + at, some);
    vu16 mixed = centre << 2, odds = centre >> 8 << 2;
#pragma GCC unroll 9
    for (int i = 0; i < 9; i++) {
        vu16 pairs = (vu16)load(rows[i / 3] + at + i % 3 - 1, some);
        mixed += pairs; // evens + 256 * odds, wrapped
        odds += pairs >> 8;
    }
    const vu16 thirteenth = (vu16)splat16(5042);
    return (vu8)(mulhi(mixed - (odds << 8) + 6, thirteenth) | mulhi(odds + 6, thirteenth) << 8);
}

static void sharpen(const uint8_t *const from[3], double factor, uint8_t *to, size_t count) {
    const uint8_t *const in[] = {from[0], from[1], from[2]};
    const mixer how = mixer_for(factor);
    FOR_VECTORS(count, VEC,
                store(to + at, mix(how, smoothed(in, at, some), load(in[1] + at, some)), some));
}

// floor(scale * above / below), or 0 where both are 0.
INLINE vi16 quotient(vi16 above, float scale, vi16 below) {
    const vi16 zero = {0};
    below = max16(below, splat16(1));
    vf32 low =
        as_floats((vi32)zip16_low(above, zero)) * scale / as_floats((vi32)zip16_low(below, zero));
    vf32 high =
        as_floats((vi32)zip16_high(above, zero)) * scale / as_floats((vi32)zip16_high(below, zero));
    return pack16(truncated(low), truncated(high));
}

// Through 8-bit hue and saturation and back, as Pillow goes.
INLINE void turn_half(vi16 rgb[3], int turn) {
    vi16 red = rgb[0], green = rgb[1], blue = rgb[2];
    vi16 value = max16(max16(red, green), blue), chroma = value - min16(min16(red, green), blue);
    vi16 sixths = SELECT(green == value, 2 * chroma + blue - red, 4 * chroma + red - green);
    sixths = SELECT(red == value, green - blue + ((green < blue) & 6 * chroma), sixths);
    vi16 hue = ((quotient(sixths, 255.0f / 6, chroma) + splat16(turn)) & 255) * 6;
    vu16 depth = (vu16)value * (vu16)quotient(chroma, 255, value);

    // How far each channel lies below the value, from 0 to 255, round the circle of 6 * 255.
    const vi16 below[] = {510 - abs16(hue - 765), abs16(hue - 510) - 255, abs16(hue - 1020) - 255};
#pragma GCC unroll 3
    for (int c = 0; c < 3; c++) // 129 is 2^23 / 255^2
        rgb[c] = value - (vi16)((mulhi(depth, (vu16)clamp16(below[c], 0, 255) * 129) + 65) >> 7);
}

static void turn_hue(const uint8_t *const from[3], int turn, uint8_t *const to[3], size_t count) {
    const uint8_t *const in[] = {from[0], from[1], from[2]};
    uint8_t *const out[] = {to[0], to[1], to[2]};
    FOR_VECTORS(count, VEC, {
        vi16 low[3], high[3];
        for (int c = 0; c < 3; c++) {
            vu8 bytes = load(in[c] + at, some);
            low[c] = low_half(bytes);
            high[c] = high_half(bytes);
        }
        turn_half(low, turn);
        turn_half(high, turn);
        for (int c = 0; c < 3; c++) store(out[c] + at, pack8(low[c], high[c]), some);
    });
}
