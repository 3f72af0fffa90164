// Moving bytes without changing them.
#pragma once

// Byte `channel` of each of 4 * LANES four-byte pixels.
INLINE vu8 one_channel(const vi32 pixels[4], int channel) {
    byte_sums parts;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) parts.part[i] = pixels[i] >> 8 * channel & 0xff;
    return in_order(pack_sums(parts, 0));
}

// The compiler vectorises this well for three-byte pixels.
INLINE void split_plainly(const uint8_t *restrict from, int step, uint8_t *restrict red,
                          uint8_t *restrict green, uint8_t *restrict blue, size_t count) {
    for (size_t i = 0; i < count; i++) {
        red[i] = from[i * step];
        green[i] = from[i * step + 1];
        blue[i] = from[i * step + 2];
    }
}

static void split(const uint8_t *from, int step, uint8_t *const to[3], size_t count) {
    uint8_t *const out[] = {to[0], to[1], to[2]};
    if (step == 3) {
        FOR_VECTORS(count, VEC,
                    split_plainly(from + 3 * at, 3, out[0] + at, out[1] + at, out[2] + at, some));
    } else if (count < VEC) {
        split_plainly(from, 4, out[0], out[1], out[2], count);
    } else {
        FOR_VECTORS(count, VEC, {
            const uint8_t *in = from + 4 * at;
            const vi32 pixels[] = {(vi32)load(in, VEC), (vi32)load(in + VEC, VEC),
                                   (vi32)load(in + 2 * VEC, VEC), (vi32)load(in + 3 * VEC, VEC)};
            for (int c = 0; c < 3; c++) store(out[c] + at, one_channel(pixels, c), some);
        });
    }
}

// Eight channels of VEC / 2 pixels. Three perfect shuffles transpose each 8x8 square.
INLINE void transpose_words(const uint8_t *from, ptrdiff_t step, vi16 rows[8]) {
    vi16 next[8];
#pragma GCC unroll 32
    for (int x = 0; x < VEC / 2; x++)
        memcpy((uint8_t *)&rows[x % 8] + x / 8 * 16, from + x * step, 16);
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
#pragma GCC unroll 4
        for (int y = 0; y < 4; y++) {
            next[2 * y] = zip16_low(rows[y], rows[y + 4]);
            next[2 * y + 1] = zip16_high(rows[y], rows[y + 4]);
        }
        memcpy(rows, next, sizeof next);
    }
}

static void split_words(const fl_image *source, const fl_image *target) {
    const fl_image from = *source, to = *target;
    if (to.width < VEC / 2) {
        for (int c = 0; c < to.channels; c++)
            for (int x = 0; x < to.width; x++)
                memcpy(fl_row(&to, c, 0) + 2 * x, from.data + x * from.pixel_stride + 2 * c, 2);
        return;
    }
    for (int next = 0; next < to.channels; next += 8) {
        int first = fl_clamp(to.channels - 8, 0, next); // the last eight overlap those before
        FOR_VECTORS((size_t)to.width, VEC / 2, {
            vi16 rows[8];
            transpose_words(from.data + at * from.pixel_stride + 2 * first, from.pixel_stride,
                            rows);
            _Pragma("GCC unroll 8") for (int c = 0; c < 8;
                                         c++) if (first + c >= next && first + c < to.channels)
                store(fl_row(&to, first + c, 0) + 2 * at, (vu8)rows[c], 2 * some);
        });
    }
}

// The compiler vectorises these two.
INLINE void reverse_sized(const uint8_t *restrict from, size_t size, uint8_t *restrict to,
                          size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * size, from + (count - 1 - i) * size, size);
}

static void reverse(const uint8_t *from, int size, uint8_t *to, size_t count) {
    size == 2 ? reverse_sized(from, 2, to, count) : reverse_sized(from, 4, to, count);
}

#define SWAP_AS(bits)                                                                              \
    for (size_t i = 0; i < count; i++) {                                                           \
        uint##bits##_t value;                                                                      \
        memcpy(&value, values + i * sizeof value, sizeof value);                                   \
        value = __builtin_bswap##bits(value);                                                      \
        memcpy(values + i * sizeof value, &value, sizeof value);                                   \
    }

static void swap_bytes(uint8_t *values, int size, size_t count) {
    if (size == 2) SWAP_AS(16);
    if (size == 4) SWAP_AS(32);
    if (size == 8) SWAP_AS(64);
}

#define MERGE_AS(type)                                                                             \
    do {                                                                                           \
        const type *red = (const void *)from[0], *green = (const void *)from[1],                   \
                   *blue = (const void *)from[2];                                                  \
        type *restrict pixels = (void *)to;                                                        \
        for (size_t i = 0; i < count; i++) {                                                       \
            pixels[3 * i] = red[i];                                                                \
            pixels[3 * i + 1] = green[i];                                                          \
            pixels[3 * i + 2] = blue[i];                                                           \
        }                                                                                          \
    } while (0)

static void merge(const uint8_t *const from[3], int size, uint8_t *restrict to, size_t count) {
    if (size == 1)
        MERGE_AS(uint8_t);
    else if (size == 2)
        MERGE_AS(uint16_t);
    else
        MERGE_AS(uint32_t);
}

static void copy(const fl_image *source, const fl_image *target) {
    const fl_image from = *source, to = *target;
    const size_t width = (size_t)to.width;
    for (int y = 0; y < to.height; y++) {
        const uint8_t *in = fl_row(&from, 0, y);
        uint8_t *out = fl_row(&to, 0, y);
        if (width > 512) // below this, the call costs more than it saves
            memcpy(out, in, width);
        else
            FOR_VECTORS(width, VEC, store(out + at, load(in + at, some), some));
    }
}

static void mirror(const fl_image *source, const fl_image *target) {
    const fl_image from = *source, to = *target;
    const size_t width = (size_t)to.width;
    for (int y = 0; y < to.height; y++) {
        const uint8_t *end = fl_row(&from, 0, y) + width;
        uint8_t *out = fl_row(&to, 0, y);
        if (width >= VEC) {
            FOR_VECTORS(width, VEC, store(out + at, reversed(load(end - at - VEC, VEC)), some));
        } else if (width >= 8) {
            FOR_VECTORS(width, 8, {
                uint64_t eight;
                memcpy(&eight, end - at - 8, 8);
                memcpy(out + at, &(uint64_t){__builtin_bswap64(eight)}, some);
            });
        } else {
            for (size_t x = 0; x < width; x++) out[x] = *(end - 1 - x);
        }
    }
}

enum { TILE = 16 };

// TILE rows of `columns` <= VEC bytes. Four perfect shuffles transpose each 16x16 square.
INLINE void transpose_tiles(const uint8_t *from, ptrdiff_t from_stride, uint8_t *to,
                            ptrdiff_t to_stride, size_t columns) {
    vu8 rows[TILE], next[TILE];
#pragma GCC unroll 16
    for (int y = 0; y < TILE; y++) rows[y] = load(from + y * from_stride, columns);
#pragma GCC unroll 4
    for (int round = 0; round < 4; round++) {
#pragma GCC unroll 8
        for (int y = 0; y < TILE / 2; y++) {
            next[2 * y] = zip8_low(rows[y], rows[y + TILE / 2]);
            next[2 * y + 1] = zip8_high(rows[y], rows[y + TILE / 2]);
        }
        memcpy(rows, next, sizeof rows);
    }
#pragma GCC unroll 64
    for (size_t x = 0; x < columns; x++)
        memcpy(to + (ptrdiff_t)x * to_stride, (uint8_t *)&rows[x % TILE] + x / TILE * TILE, TILE);
}

static void transpose(const fl_image *from, const fl_image *to) {
    if (from->height < TILE) {
        for (int y = 0; y < to->height; y++)
            for (int x = 0; x < to->width; x++) fl_row(to, 0, y)[x] = fl_row(from, 0, x)[y];
        return;
    }
    FOR_VECTORS((size_t)from->width, VEC, {
        for (int top = 0; top < from->height; top += TILE) {
            int y = fl_min(top, from->height - TILE);
            transpose_tiles(fl_row(from, 0, y) + at, from->row_stride, fl_row(to, 0, (int)at) + y,
                            to->row_stride, some);
        }
    });
}

static void pack(const uint8_t *const from[3], uint32_t *to, size_t count) {
    const uint8_t *red = from[0], *green = from[1], *blue = from[2];
    FOR_VECTORS(count, LANES, {
        vi32 pixels = widen(load(red + at, some)) | widen(load(green + at, some)) << 8 |
                      widen(load(blue + at, some)) << 16;
        store(to + at, (vu8)pixels, some * 4);
    });
}
