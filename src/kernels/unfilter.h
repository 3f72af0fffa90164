// Undoing PNG's row filters, each of which predicts a byte from those to its left and above.
#pragma once

#include <stdlib.h>

enum { FILTER_SUB = 1, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH };

// One pixel's channels side by side, since only pixels depend on one another.
typedef int16_t pixel __attribute__((vector_size(16)));
typedef uint8_t pixel_bytes __attribute__((vector_size(8)));

INLINE pixel pixel_at(const uint8_t *from) {
    pixel_bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, pixel);
}

INLINE pixel magnitude(pixel values) {
    for (int i = 0; i < 8; i++) values[i] = (int16_t)abs(values[i]);
    return values;
}

INLINE pixel predict(int filter, pixel left, pixel above, pixel corner) {
    if (filter == FILTER_SUB) return left;
    if (filter == FILTER_AVERAGE) return (left + above) >> 1;
    pixel to_left = magnitude(above - corner), to_above = magnitude(left - corner);
    pixel to_corner = magnitude(left + (above - corner - corner));
    return SELECT((to_left > to_above) | (to_left > to_corner),
                  SELECT(to_above > to_corner, corner, above), left);
}

// In masks most residuals are zero, and a run of them just repeats what is known.
INLINE bool skip_flat_run(int filter, const uint8_t *above, uint8_t *row) {
    uint64_t residuals, upper, repeated = row[-1] * 0x0101010101010101u;
    memcpy(&residuals, row, 8);
    memcpy(&upper, above, 8);
    if (residuals) return false;
    if (filter == FILTER_PAETH && row[-1] == above[-1]) return memcpy(row, &upper, 8);
    if (filter == FILTER_SUB || (filter == FILTER_AVERAGE && upper == repeated))
        return memcpy(row, &repeated, 8);
    return false;
}

INLINE void unfilter_by(int filter, int size, const uint8_t *above, uint8_t *row, size_t count) {
    pixel left = {0}, corner = {0}, residual = pixel_at(row);
    for (size_t at = 0; at < count; at += size) {
        pixel upper = pixel_at(above + at);
        left = (residual + predict(filter, left, upper, corner)) & 0xff;
        corner = upper;
        residual = pixel_at(row + at + size);
        pixel_bytes bytes = __builtin_convertvector(left, pixel_bytes);
        memcpy(row + at, &bytes, (size_t)size);
        if (size > 1 || at % 8) continue;
        size_t start = at;
        while (at + 8 < count && skip_flat_run(filter, above + at + 1, row + at + 1)) at += 8;
        if (at > start)
            left = pixel_at(row + at), corner = pixel_at(above + at),
            residual = pixel_at(row + at + 1);
    }
}

INLINE void unfilter_sized(int filter, int size, const uint8_t *above, uint8_t *row, size_t count) {
    if (filter == FILTER_SUB) unfilter_by(FILTER_SUB, size, above, row, count);
    if (filter == FILTER_AVERAGE) unfilter_by(FILTER_AVERAGE, size, above, row, count);
    if (filter == FILTER_PAETH) unfilter_by(FILTER_PAETH, size, above, row, count);
}

static void unfilter(int filter, int size, const uint8_t *above, uint8_t *row, size_t count) {
    if (filter == FILTER_UP)
        for (size_t at = 0; at < count; at++) row[at] += above[at];
    else if (size == 1)
        unfilter_sized(filter, 1, above, row, count);
    else if (size == 2)
        unfilter_sized(filter, 2, above, row, count);
    else if (size == 3)
        unfilter_sized(filter, 3, above, row, count);
    else if (size == 4)
        unfilter_sized(filter, 4, above, row, count);
    else if (size == 6)
        unfilter_sized(filter, 6, above, row, count);
    else
        unfilter_sized(filter, 8, above, row, count);
}
