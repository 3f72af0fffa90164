// The inner loops. Each is written once, compiled once per instruction set (see variant.c), and
// gives the same bytes in every build. No kernel works in place.
#pragma once

#include "base/image.h"

// A filter along one axis: output i is the sum over k < length[i] of
// weights[i * stride + k] * input[first[i] + k], rounded, with weights in FL_WEIGHT_BITS fixed
// point. `low`, if not NULL, holds 8 more bits of each weight, which makes Pillow's 22.
typedef struct {
    int count, stride, longest; // `stride` is even, and weights past a length are zero
    int32_t *first, *length;
    int16_t *weights, *low;
} fl_taps;

enum { FL_WEIGHT_BITS = 14 };

typedef struct fl_row_filter fl_row_filter;

enum { FL_FILTER_ROWS = 4 };

typedef struct {
    const char *name;

    // Lays taps out for filter_rows. NULL when memory has run out.
    fl_row_filter *(*prepare_filter)(const fl_taps *taps, fl_arena *arena);
    // Overruns the end of each row, `from` by up to FL_SLACK + the taps' stride, `to` by FL_SLACK.
    void (*filter_rows)(const fl_row_filter *filter, const uint8_t *const from[FL_FILTER_ROWS],
                        uint8_t *const to[FL_FILTER_ROWS]);
    // Output `index` of the taps, with a row in `from` for each of its inputs.
    void (*blend_rows)(const fl_taps *taps, int index, const uint8_t *const *from, uint8_t *to,
                       size_t count);

    // from * scale + bias, as float32, float16 or bfloat16.
    void (*to_float)(const uint8_t *from, void *to, fl_dtype dtype, float scale, float bias,
                     size_t count);
    void (*to_int64)(const uint8_t *from, int64_t *to, size_t count);
    void (*grey)(const uint8_t *const from[3], uint8_t *to, size_t count);

    // The first three bytes of pixels that are `step` (3 or 4) bytes apart, into three rows.
    void (*split)(const uint8_t *from, int step, uint8_t *const to[3], size_t count);
    // Three rows of elements of `size` (1, 2 or 4) bytes, into one row of pixels.
    void (*merge)(const uint8_t *const from[3], int size, uint8_t *to, size_t count);
    // These two take the first plane of 8-bit images.
    void (*mirror)(const fl_image *from, const fl_image *to);
    void (*transpose)(const fl_image *from, const fl_image *to);
} fl_kernel_table;

// The build in use.
extern const fl_kernel_table *fl_kernels;

// The builds that this CPU can run, quickest first, then NULL.
const fl_kernel_table *fl_usable_kernels(int rank);
