// Warping: where each output pixel looks, and what it finds there.
#pragma once

static void locate_along(int32_t start, int32_t step, int32_t *to, size_t count) {
    vu32 positions = {0};
    for (int i = 0; i < LANES; i++) positions[i] = (uint32_t)i;
    positions = positions * (uint32_t)step + (uint32_t)start;
    for (size_t at = 0; at < count; at += LANES, positions += (uint32_t)step * LANES)
        store(to + at, (vu8)positions, VEC);
}

// Rounds down, though an odd whole number may lose one more. Anything negative or huge is outside,
// and becomes -1. Adding 1.5 * 2^52 leaves a double's whole part in its low word.
INLINE vi32 as_positions(const vf64 values[2]) {
    vi32 a = (vi32)(values[0] - 0.5 + 0x1.8p52), b = (vi32)(values[1] - 0.5 + 0x1.8p52);
    return evens32(a, b) | (odds32(a, b) != 0x43380000);
}

static void locate_projected(const double matrix[9], int first, int y, int32_t *xs, int32_t *ys,
                             size_t count) {
    const double a = matrix[0], b = matrix[1] * (y + 0.5) + matrix[2];
    const double c = matrix[3], d = matrix[4] * (y + 0.5) + matrix[5];
    const double e = matrix[6], f = matrix[7] * (y + 0.5) + matrix[8];
    vf64 x = {0};
    for (int i = 0; i < LANES / 2; i++) x[i] = first + i + 0.5;
    for (size_t at = 0; at < count; at += LANES) {
        vf64 across[2], down[2];
        for (int half = 0; half < 2; half++, x += LANES / 2) {
            vf64 share = 1 / (e * x + f);
            across[half] = (a * x + b) * share, down[half] = (c * x + d) * share;
        }
        store(xs + at, (vu8)as_positions(across), VEC);
        store(ys + at, (vu8)as_positions(down), VEC);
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

// What LANES outputs look at: each of their pairs of neighbours in a row, top left first.
typedef uint32_t pairs[2 * LANES];

INLINE vi32 lefts(const pairs of) {
    return evens32((vi32)load(of, VEC), (vi32)load(of + LANES, VEC));
}
INLINE vi32 rights(const pairs of) {
    return odds32((vi32)load(of, VEC), (vi32)load(of + LANES, VEC));
}

INLINE vi32 bilinear(const pairs *near, vi32 x, vi32 y, bool rounds) {
    vi32 a = lefts(near[0]), b = rights(near[0]), c = lefts(near[1]), d = rights(near[1]);
    vu16 across = (vu16)(x | x << 16), down = (vu16)(y | y << 16) << 8;
    vu16 half = (vu16)splat16(rounds ? 128 : 0);
    vu16 evens =
        interpolate(even_bytes(a), even_bytes(b), even_bytes(c), even_bytes(d), across, down);
    vu16 odds = interpolate(odd_bytes(a), odd_bytes(b), odd_bytes(c), odd_bytes(d), across, down);
    return (vi32)((evens + half) >> 8 | ((odds + half) & 0xff00));
}

// Pillow's cubic for warps (a = -1) in 1024ths, as the pairs of taps (0, 1) and (2, 3).
INLINE void cubic_weights(vi32 fraction, vi16 weights[2]) {
    vi32 rest = 256 - fraction, hump = fraction * rest;
    vi32 before = -((hump * rest + 8192) >> 14), after = -((hump * fraction + 8192) >> 14);
    vi32 first = 4 * rest - before, second = 4 * fraction - after;
    weights[0] = (vi16)((before & 0xffff) | first << 16);
    weights[1] = (vi16)((vu32)second | (vu32)after << 16);
}

INLINE vi16 channel_pair(vi32 left, vi32 right, int channel) {
    return (vi16)(((vu32)left >> 8 * channel & 0xff) |
                  ((vu32)right << (16 - 8 * channel) & 0xff0000));
}

INLINE vi32 bicubic(const pairs *near, vi32 x, vi32 y, bool rounds) {
    vi16 across[2], down[2];
    cubic_weights(x, across);
    cubic_weights(y, down);
    vi32 rows[3][4], result = {0};
#pragma GCC unroll 4
    for (int r = 0; r < 4; r++) {
        const vi32 taps[] = {lefts(near[2 * r]), rights(near[2 * r]), lefts(near[2 * r + 1]),
                             rights(near[2 * r + 1])};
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

enum { GROUPS = 128 / LANES }; // of LANES outputs, that go through each stage together

typedef struct {
    vi32 inside, offsets, across, down;
} places;

INLINE places places_in(const fl_texture *texture, int taps, vu32 x, vu32 y) {
    const int bits = texture->fraction_bits, centre = taps > 1 ? 1 << (bits - 1) : 0;
    const fl_rect part = texture->part;
    vi32 inside = (x < (uint32_t)texture->whole.width << bits) &
                  (y < (uint32_t)texture->whole.height << bits);
    // From here on, positions count from one pixel before the part.
    x -= (uint32_t)((part.x - 1) * (1 << bits) + centre);
    y -= (uint32_t)((part.y - 1) * (1 << bits) + centre);
    vu32 column = x >> bits, row = y >> bits;
    inside &= (column <= (uint32_t)part.width) & (row <= (uint32_t)part.height);
    return (places){inside, (vi32)(row * (uint32_t)texture->stride + column) & inside,
                    (vi32)(x >> (bits - 8) & 0xff), (vi32)(y >> (bits - 8) & 0xff)};
}

// One at a time, which on most CPUs is quicker than their gather instruction. `volatile` keeps the
// compiler from going back to vectors.
INLINE void fetch(const uint32_t *corner, ptrdiff_t stride, int taps, const vi32 *offsets,
                  pairs *near) {
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++) {
        const uint32_t *pixel = corner + ((const volatile uint32_t *)offsets)[i];
        if (taps == 1) ((volatile uint32_t *)near)[i] = *pixel;
#pragma GCC unroll 8
        for (int tap = 0; tap + 1 < taps * taps; tap += 2)
            memcpy(&near[tap / 2][2 * i], pixel + tap / taps * stride + tap % taps, 8);
    }
}

INLINE void sample_by(const fl_texture *texture, int taps, const int32_t *xs, const int32_t *ys,
                      uint32_t *to, size_t count) {
    const fl_texture own = *texture;
    const uint32_t *corner = own.pixels + (FL_TEXTURE_BORDER - 1 - taps / 4) * (own.stride + 1);
    const vi32 fill = splat32((int32_t)own.fill);
    places found[GROUPS];
    _Alignas(VEC) pairs near[GROUPS * 8];
    const int each = (taps * taps + 1) / 2;
    for (size_t at = 0; at < count; at += GROUPS * LANES) {
        int groups = count - at < GROUPS * LANES ? fl_divide_up((int)(count - at), LANES) : GROUPS;
        for (int g = 0; g < groups; g++)
            found[g] = places_in(&own, taps, (vu32)load(xs + at + g * LANES, VEC),
                                 (vu32)load(ys + at + g * LANES, VEC));
        for (int g = 0; g < groups; g++)
            if (any((vu8)found[g].inside))
                fetch(corner, own.stride, taps, &found[g].offsets, near + g * each);
        for (int g = 0; g < groups; g++) {
            const places *place = &found[g];
            vi32 pixels = taps == 1 || !any((vu8)place->inside) ? (vi32)load(near + g * each, VEC)
                          : taps == 2
                              ? bilinear(near + g * each, place->across, place->down, own.rounds)
                              : bicubic(near + g * each, place->across, place->down, own.rounds);
            store(to + at + g * LANES, (vu8)SELECT(place->inside, pixels, fill), VEC);
        }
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
