// A view of pixels, and the sizes and rectangles that go with it.
#pragma once

#include "base/arena.h"
#include "base/dtype.h"
#include "base/status.h"

// So that an int can count the pixels, and the bytes in a row of doubles.
#define FL_MAX_PIXELS 268435455

typedef struct {
    int width, height;
} fl_size;

typedef struct {
    int x, y, width, height;
} fl_rect;

typedef struct {
    int width, height, channels;
    fl_dtype dtype;
} fl_shape;

// What an image's channels stand for.
typedef enum {
    FL_BANDS,   // nothing that is known here
    FL_COLOURS, // grey or RGB, and then alpha if that makes their number even
    FL_INDICES, // into a palette, so that they must not be mixed
} fl_meaning;

static inline bool fl_has_alpha(fl_meaning meaning, int channels) {
    return meaning == FL_COLOURS && channels % 2 == 0;
}

// Strides are in bytes, and may be negative or zero. Steps work on planar images, whose rows are
// runs of one channel; only a user's array and a channels-last batch are laid out otherwise.
typedef struct {
    uint8_t *data;
    int width, height, channels;
    fl_dtype dtype;
    ptrdiff_t pixel_stride, row_stride, plane_stride;
    const uint8_t *limit; // a kernel may read past a row's end, but not past this
    bool cold;            // in a batch too large to stay in cache, so best written past it
} fl_image;

static inline int fl_min(int a, int b) { return a < b ? a : b; }
static inline int fl_max(int a, int b) { return a > b ? a : b; }
static inline int fl_divide_up(int count, int unit) { return (count + unit - 1) / unit; }
static inline int fl_clamp(int value, int low, int high) {
    return fl_min(fl_max(value, low), high);
}

static inline fl_rect fl_whole(fl_size size) { return (fl_rect){0, 0, size.width, size.height}; }
static inline bool fl_same_size(fl_size a, fl_size b) {
    return a.width == b.width && a.height == b.height;
}

static inline fl_rect fl_union(fl_rect a, fl_rect b) {
    int x = fl_min(a.x, b.x), y = fl_min(a.y, b.y);
    return (fl_rect){x, y, fl_max(a.x + a.width, b.x + b.width) - x,
                     fl_max(a.y + a.height, b.y + b.height) - y};
}

// `rect` with margins, but within `size`.
static inline fl_rect fl_grown(fl_rect rect, int across, int down, fl_size size) {
    int x = fl_max(rect.x - across, 0), y = fl_max(rect.y - down, 0);
    return (fl_rect){x, y, fl_min(rect.x + rect.width + across, size.width) - x,
                     fl_min(rect.y + rect.height + down, size.height) - y};
}

static inline uint8_t *fl_row(const fl_image *image, int channel, int y) {
    return image->data + channel * image->plane_stride + y * image->row_stride;
}

static inline bool fl_is_planar(const fl_image *image) {
    return image->pixel_stride == fl_dtype_size(image->dtype);
}

static inline fl_shape fl_shape_of(const fl_image *image) {
    return (fl_shape){image->width, image->height, image->channels, image->dtype};
}

static inline size_t fl_shape_bytes(fl_shape shape) {
    return (size_t)shape.width * shape.height * shape.channels * fl_dtype_size(shape.dtype);
}

// Views of the same pixels.
static inline fl_image fl_planes(fl_image image, int first, int count) {
    image.data += first * image.plane_stride;
    image.channels = count;
    return image;
}

static inline fl_image fl_plane(fl_image image, int channel) {
    return fl_planes(image, channel, 1);
}

fl_image fl_mirrored(fl_image image);
fl_image fl_upended(fl_image image);
fl_image fl_transposed(fl_image image);

bool fl_same_shape(fl_shape a, fl_shape b);

// A dense image over `data`, planar or with its channels interleaved.
fl_image fl_image_over(void *data, fl_shape shape, bool interleaved);
fl_status fl_image_take(fl_arena *arena, fl_shape shape, fl_image *image);
fl_image fl_image_part(const fl_image *image, fl_rect part);

// Fails with `status` unless the size is within FL_MAX_PIXELS and not empty.
fl_status fl_check_size(double width, double height, fl_status status, fl_error *error);
