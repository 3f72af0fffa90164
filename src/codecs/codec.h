// What every decoder offers: the header first, then just the pixels that the plan asks for.
#pragma once

#include "base/file.h"
#include "base/image.h"
#include "codecs/jpeg/scan.h"
#include "codecs/limits.h"

typedef struct fl_picture fl_picture;

typedef enum {
    FL_AS_PHOTO,   // 8-bit RGB
    FL_AS_VALUES,  // the channels and depth that the file has; a palette gives its indices
    FL_AS_COLOURS, // the same, but a palette gives its colours
} fl_reading;

typedef struct {
    fl_status (*open)(fl_picture *picture);
    // `part` is in the picture shrunk by `reduction`: 1, or if it is reducible 2, 4 or 8. The
    // image is taken from `arena`. Called at most once.
    fl_status (*decode)(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                        fl_image *image);
    void (*close)(fl_picture *picture); // optional
} fl_codec;

// Decodes whole what the native codecs cannot: sets the picture's pixels and orientation.
typedef fl_status (*fl_fallback)(fl_picture *picture);

struct fl_picture {
    // Given: `bytes` or `pixels`, and the rest of this group.
    fl_bytes bytes;
    fl_image pixels;
    fl_reading reading;
    bool may_seek; // inside a JPEG
    const fl_limits *limits;
    fl_fallback fallback;
    fl_arena *arena; // outlives the picture
    fl_error *error;

    // Known once open.
    fl_shape shape;
    int orientation; // EXIF, 1 to 8
    bool reducible, is_seekable;

    fl_jpeg_index index; // may be given before the decode, if it is seekable

    const fl_codec *codec;
    void *state;
};

// The first bytes pick the codec. Close the picture whether or not this succeeds.
fl_status fl_open_picture(fl_picture *picture);
// After FL_UNSUPPORTED from a decode: has the fallback decode the picture instead.
fl_status fl_fall_back(fl_picture *picture);
void fl_close_picture(fl_picture *picture);

// For codecs: a grey photo is one plane, shown three times.
static inline void fl_spread_grey(const fl_picture *picture, fl_image *image) {
    if (image->channels < picture->shape.channels) image->channels = 3, image->plane_stride = 0;
}
