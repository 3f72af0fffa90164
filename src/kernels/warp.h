// Warping: where each output pixel looks, and what it finds there.
#pragma once

static void locate_along(int32_t start, int32_t step, int32_t *to, size_t count) {
    vu32 positions = {0};
    for (int i = 0; i < LANES; i++) positions[i] = (uint32_t)i;
    positions = positions * (uint32_t)step + (uint32_t)start;
    for (size_t at = 0; at < count; at += LANES, positions += (uint32_t)step * LANES)
        store(to + at, (vu8)positions, VEC);
}

// Rounds down. Anything negative or huge is outside, so it need not keep its value.
INLINE int32_t as_position(double value) {
    value = value > -1 ? value : -1;
    value = value < INT32_MAX - 1 ? value : INT32_MAX - 1;
    return (int32_t)(value + 1) - 1;
}

static void locate_projected(const double matrix[9], int first, int y, int32_t *restrict xs,
                             int32_t *restrict ys, size_t count) {
    const double a = matrix[0], b = matrix[1] * (y + 0.5) + matrix[2];
    const double c = matrix[3], d = matrix[4] * (y + 0.5) + matrix[5];
    const double e = matrix[6], f = matrix[7] * (y + 0.5) + matrix[8];
    for (int i = 0; i < (int)count; i++) {
        double x = first + i + 0.5, share = 1 / (e * x + f);
        xs[i] = as_position((a * x + b) * share);
        ys[i] = as_position((c * x + d) * share);
    }
}

static void locate_displaced(const float *restrict shifts, float scale, int32_t start, int32_t step,
                             int32_t *restrict to, size_t count) {
    for (int i = 0; i < (int)count; i++) {
        float shift = shifts[i] * scale;
        shift = shift > -0x1p30f ? shift : -0x1p30f;
        to[i] = start + i * step + (int32_t)(shift < 0x1p30f ? shift : 0x1p30f);
    }
}

// A pixel's bytes a b c d as the 16-bit pairs (a, c) and (b, d).
INLINE vu16 even_bytes(vi32 pixels) { return (vu16)pixels & 0xff; }
INLINE vu16 odd_bytes(vi32 pixels) { return (vu16)pixels >> 8; }

// 256 times the value. `across` is in 256ths and `down` in 65536ths.
INLINE vu16 interpolate(vu16 a, vu16 b, vu16 c, vu16 d, vu16 across, vu16 down) {
    vu16 upper = (a << 8) + (b - a) * across, lower = (c << 8) + (d - c) * across;
    return upper - mulhi(upper, down) + mulhi(lower, down);
}

INLINE vi32 bilinear(const uint8_t *pixels, int stride, vi32 offsets, vi32 x, vi32 y, bool rounds) {
    vi32 a, b, c, d;
    gather64(pixels, offsets, &a, &b);
    gather64(pixels + 4 * stride, offsets, &c, &d);
    vu16 across = (vu16)(x | x << 16), down = (vu16)(y | y << 16) << 8;
    vu16 half = (vu16)splat16(rounds ? 128 : 0);
    vu16 evens =
        interpolate(even_bytes(a), even_bytes(b), even_bytes(c), even_bytes(d), across, down);
    vu16 odds = interpolate(odd_bytes(a), odd_bytes(b), odd_bytes(c), odd_bytes(d), across, down);
    return (vi32)((evens + half) >> 8 | ((odds + half) & 0xff00));
}

// Pillow's cubic for warps (a = -1) in 1024ths, as the pairs of taps (0, 1) and (2, 3).
INLINE void cubic_weights(vi32 fraction, vi16 pairs[2]) {
    vi32 rest = 256 - fraction, hump = fraction * rest;
    vi32 before = -((hump * rest + 8192) >> 14), after = -((hump * fraction + 8192) >> 14);
    vi32 first = 4 * rest - before, second = 4 * fraction - after;
    pairs[0] = (vi16)((before & 0xffff) | first << 16);
    pairs[1] = (vi16)((vu32)second | (vu32)after << 16);
}

INLINE vi16 channel_pair(vi32 left, vi32 right, int channel) {
    return (vi16)(((vu32)left >> 8 * channel & 0xff) |
                  ((vu32)right << (16 - 8 * channel) & 0xff0000));
}

INLINE vi32 bicubic(const uint8_t *pixels, int stride, vi32 offsets, vi32 x, vi32 y, bool rounds) {
    vi16 across[2], down[2];
    cubic_weights(x, across);
    cubic_weights(y, down);
    vi32 rows[3][4], result = {0};
#pragma GCC unroll 4
    for (int r = 0; r < 4; r++) {
        vi32 taps[4];
        gather64(pixels + 4 * (stride * (r - 1) - 1), offsets, &taps[0], &taps[1]);
        gather64(pixels + 4 * (stride * (r - 1) + 1), offsets, &taps[2], &taps[3]);
#pragma GCC unroll 3
        for (int c = 0; c < 3; c++) {
            vi32 sum = madd((vi32){0}, channel_pair(taps[0], taps[1], c), across[0]);
            rows[c][r] = madd(sum, channel_pair(taps[2], taps[3], c), across[1]) >> 4;
        }
    }
#pragma GCC unroll 3
    for (int c = 0; c < 3; c++) {
        vi32 sum = splat32(rounds ? 1 << 15 : 0);
        for (int pair = 0; pair < 2; pair++) {
            vu32 two = ((vu32)rows[c][2 * pair] & 0xffff) | (vu32)rows[c][2 * pair + 1] << 16;
            sum = madd(sum, (vi16)two, down[pair]);
        }
        result |= (vi32)((vu32)clamp16((vi16)sum, 0, 255) >> 16 << 8 * c);
    }
    return result;
}

INLINE void sample_by(const fl_texture *texture, int taps, const int32_t *xs, const int32_t *ys,
                      uint32_t *to, size_t count) {
    const fl_texture own = *texture;
    const int bits = own.fraction_bits, centre = taps > 1 ? 1 << (bits - 1) : 0;
    const uint8_t *corner =
        (const uint8_t *)(own.pixels + (FL_TEXTURE_BORDER - 1) * (own.stride + 1));
    for (size_t at = 0; at < count; at += LANES) {
        vu32 x = (vu32)load(xs + at, VEC), y = (vu32)load(ys + at, VEC);
        vi32 inside =
            (x < (uint32_t)own.whole.width << bits) & (y < (uint32_t)own.whole.height << bits);
        // From here on, positions count from one pixel before the part.
        x -= (uint32_t)((own.part.x - 1) * (1 << bits) + centre);
        y -= (uint32_t)((own.part.y - 1) * (1 << bits) + centre);
        vu32 column = x >> bits, row = y >> bits;
        inside &= (column <= (uint32_t)own.part.width) & (row <= (uint32_t)own.part.height);
        if (!any((vu8)inside)) {
            store(to + at, (vu8)splat32((int32_t)own.fill), VEC);
            continue;
        }
        vi32 offsets = (vi32)((row * (uint32_t)own.stride + column) * 4) & inside;
        vi32 across = (vi32)(x >> (bits - 8) & 0xff), down = (vi32)(y >> (bits - 8) & 0xff);
        vi32 found = taps == 1   ? gather32(corner, offsets)
                     : taps == 2 ? bilinear(corner, own.stride, offsets, across, down, own.rounds)
                                 : bicubic(corner, own.stride, offsets, across, down, own.rounds);
        store(to + at, (vu8)SELECT(inside, found, splat32((int32_t)own.fill)), VEC);
    }
}

static void sample(const fl_texture *texture, const int32_t *xs, const int32_t *ys, uint32_t *to,
                   size_t count) {
    if (texture->taps == 1)
        sample_by(texture, 1, xs, ys, to, count);
    else if (texture->taps == 2)
        sample_by(texture, 2, xs, ys, to, count);
    else
        sample_by(texture, 4, xs, ys, to, count);
}
