// The inner loops. Each is written once, compiled once per instruction set (see variant.c), and
// gives the same bytes in every build. No kernel works in place unless it says so.
#pragma once

#include "base/image.h"
#include "kernels/huffman_tables.h"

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

// What a warp samples: part of an image as four-byte pixels, its edges repeated all round.
typedef struct {
    const uint32_t *pixels; // the top left one of that border
    int stride;             // in pixels
    fl_rect part;
    fl_size whole; // positions outside it give the fill
    uint32_t fill;
    int fraction_bits; // of positions; at least 8
    int taps;          // along each axis: 1, 2 or 4
    bool rounds;       // Pillow's warps truncate, and torch's round
} fl_texture;

enum { FL_TEXTURE_BORDER = 2 };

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

    // The mean of `length` rows, at most 130, with weights of 24 bits: `outer` for the first and
    // the last, and `inner` for the others.
    void (*blend_box)(const uint8_t *const *from, int length, uint32_t inner, uint32_t outer,
                      uint8_t *to, size_t count);

    // The weighted sum of `length` rows.
    void (*blend_floats)(const float *const *from, const float *weights, int length, float *to,
                         size_t count);

    // from * scale + bias: from uint8, uint16 or int16 to float32, float16 or bfloat16. For `cold`,
    // see fl_image.
    void (*to_float)(const uint8_t *from, fl_dtype stored, void *to, fl_dtype dtype, float scale,
                     float bias, size_t count, bool cold);
    void (*to_int64)(const uint8_t *from, int64_t *to, size_t count, bool cold);
    void (*end_cold_writes)(void); // before another thread reads them

    void (*grey)(const uint8_t *const from[3], uint8_t *to, size_t count);
    uint64_t (*sum_of_grey)(const uint8_t *const from[3], size_t count);
    // Widens `range` (lowest, highest) to take in the bytes.
    void (*extend_range)(const uint8_t *from, size_t count, uint8_t range[2]);
    void (*map_bytes)(const uint8_t *from, const uint8_t table[256], uint8_t *to, size_t count);
    // The same from the first plane of one image to that of another, with entries of its dtype.
    void (*map_plane)(const fl_image *from, const uint8_t *table, const fl_image *to);
    // Keeps the bits of `keep`, then inverts values of `threshold` (up to 256) and above.
    void (*mask_bytes)(const uint8_t *from, int keep, int threshold, uint8_t *to, size_t count);
    // These three blend with a base that is a constant, the pixel's grey, or the 3x3 smoothing of
    // the middle row (reading 1 to each side).
    void (*stretch)(const uint8_t *from, int base, double factor, uint8_t *to, size_t count);
    void (*saturate)(const uint8_t *const from[3], double factor, uint8_t *const to[3],
                     size_t count);
    void (*sharpen)(const uint8_t *const from[3], double factor, uint8_t *to, size_t count);
    // `turn` is in 255ths of the circle.
    void (*turn_hue)(const uint8_t *const from[3], int turn, uint8_t *const to[3], size_t count);

    // Element i depends on `key` and `first + i` alone. Uniform values are in (-1, 1).
    void (*uniform_noise)(uint64_t key, uint32_t first, float *to, size_t count);
    void (*normal_noise)(uint64_t key, uint32_t first, float mean, float sigma, float *to,
                         size_t count);
    // Adds the noise's whole part, and clamps or else wraps.
    void (*add_noise)(const uint8_t *from, const float *noise, bool clamp, uint8_t *to,
                      size_t count);

    // Positions, in fixed point, for outputs `first` onwards of a row. These may overrun.
    void (*locate_along)(int32_t start, int32_t step, int32_t *to, size_t count);
    void (*locate_projected)(const double matrix[9], int first, int y, int32_t *xs, int32_t *ys,
                             size_t count);
    void (*locate_displaced)(const float *shifts, float scale, int32_t start, int32_t step,
                             int32_t *to, size_t count);
    // Four-byte pixels at those positions. All three arrays are overrun by up to FL_SLACK.
    void (*sample)(const fl_texture *texture, const int32_t *xs, const int32_t *ys, uint32_t *to,
                   size_t count);
    // Three rows into four-byte pixels.
    void (*pack)(const uint8_t *const from[3], uint32_t *to, size_t count);

    // The first three bytes of pixels that are `step` (3 or 4) bytes apart, into three rows.
    void (*split)(const uint8_t *from, int step, uint8_t *const to[3], size_t count);
    // The top row of an image of interleaved 16-bit values, into planes. It reads 16 bytes of each
    // pixel, whatever its size.
    void (*split_words)(const fl_image *from, const fl_image *to);
    // Elements of `size` (2 or 4) bytes, last first.
    void (*reverse)(const uint8_t *from, int size, uint8_t *to, size_t count);
    // Changes the byte order of elements of `size` (2, 4 or 8) bytes, in place.
    void (*swap_bytes)(uint8_t *values, int size, size_t count);
    // Three rows of elements of `size` (1, 2 or 4) bytes, into one row of pixels.
    void (*merge)(const uint8_t *const from[3], int size, uint8_t *to, size_t count);
    // These take the first plane of 8-bit planar images.
    void (*copy)(const fl_image *from, const fl_image *to);
    void (*mirror)(const fl_image *from, const fl_image *to);
    void (*transpose)(const fl_image *from, const fl_image *to);

    // The offset of the first 0xff that is followed by anything but 0, or `count`.
    size_t (*find_marker)(const uint8_t *from, size_t count);
    // Copies up to that marker, without the 0 after each 0xff, and returns the marker's offset.
    size_t (*unstuff)(const uint8_t *from, size_t count, uint8_t *to, size_t *written);
    // These two move `place` on, and fail on a bad code or past the bit `end`. `data` must go on
    // for FL_MOST_MCU_BYTES after that.
    bool (*decode_mcu)(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                       fl_scan_place *place, int16_t *const *blocks);
    bool (*skip_mcus)(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                      fl_scan_place *place, int count);
    // So do these two, for a progressive JPEG. One lists the DCs of `count` MCUs. The other adds to
    // `count` blocks, or if that is NULL only to their words of `nonzero` steps.
    bool (*read_dcs)(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                     fl_scan_place *place, int16_t *values, int count);
    bool (*read_bands)(const uint8_t *data, uint64_t end, const fl_band *band, fl_scan_place *place,
                       uint64_t *nonzero, int16_t *blocks, int count);

    // Undoes a PNG filter in place, on pixels of `size` <= 8 bytes. Reads 16 bytes past the end.
    void (*unfilter)(int filter, int size, const uint8_t *above, uint8_t *row, size_t count);
} fl_kernel_table;

// The build in use.
extern const fl_kernel_table *fl_kernels;

// The builds that this CPU can run, quickest first, then NULL.
const fl_kernel_table *fl_usable_kernels(int rank);
