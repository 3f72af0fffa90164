// What every decoder offers: the header first, then just the pixels that the plan asks for.
#pragma once

#include "base/file.h"
#include "base/image.h"
#include "codecs/jpeg/scan.h"
#include "codecs/limits.h"

typedef struct fl_picture fl_picture;

// A codec always gives the depth that the file has.
typedef enum {
    FL_AS_COLOURS, // grey or RGB if it has colours of any kind, with any transparency as alpha
    FL_AS_BANDS,   // the channels that it has, but a palette gives its colours
    FL_AS_VALUES,  // the same, but a palette gives its indices
} fl_reading;

// Which files are left to Pillow, for a field that has to be what its `convert` gives.
typedef enum { FL_NO_FILES, FL_UNUSUAL_FILES, FL_ALL_FILES } fl_pillows_share;

typedef struct {
    fl_status (*open)(fl_picture *picture);
    // `part` is in the picture shrunk by `reduction`: 1, or if it is reducible 2, 4 or 8. The
    // image is taken from `arena`. A reducible picture can be decoded only once.
    fl_status (*decode)(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                        fl_image *image);
    void (*close)(fl_picture *picture); // optional
} fl_codec;

// What Python does for the native codecs.
typedef struct {
    // Decodes the whole file: sets the picture's pixels and its traits.
    fl_status (*decode)(fl_picture *picture);
    // Fills `image` with the pages of a TIFF that have these numbers, from (x, y) on.
    fl_status (*decode_tiff)(fl_picture *picture, const int *pages, int count, int x, int y,
                             const fl_image *image);
} fl_fallback;

typedef struct {
    fl_meaning meaning;
    int orientation;  // EXIF, 1 to 8
    int pages;        // or frames, kept or not
    double white;     // if the file declares one; else 0, for the dtype's
    bool is_inverted; // 0 is white
    bool is_lossy;
    int dropped_bits; // of each value, by the fallback; counted if there is room for a warning
} fl_traits;

struct fl_picture {
    // Given: `bytes` or `pixels`, and the rest of this group.
    fl_bytes bytes;
    const fl_file *rest; // the whole file, if `bytes` is only its start
    fl_image pixels;
    fl_reading reading;
    bool keeps_pages; // as further channels
    bool may_seek;    // inside a JPEG
    fl_pillows_share pillows;
    void *spec; // for the fallback
    const fl_limits *limits;
    const fl_fallback *fallback;
    fl_arena *arena; // outlives the picture
    fl_error *error;
    char *warning; // if given, FL_WARNING_BYTES for the first damage that is tolerated

    // Known once open. With `pixels`, the traits are given.
    fl_shape shape;
    fl_traits traits;
    bool reducible, is_seekable;

    bool loses_transparency; // known once converted, if there is room for a warning

    fl_jpeg_index index; // may be given before the decode, if it is seekable

    const fl_codec *codec;
    void *state;
};

enum { FL_WARNING_BYTES = 200 };

// Reads a file for a picture. That is all of it, unless its codec can read the rest as needed.
fl_status fl_read_encoded(fl_file file, const fl_limits *limits, bool wants_all, fl_arena *arena,
                          fl_bytes *bytes, bool *has_more, fl_error *error);

// The first bytes pick the codec. Close the picture whether or not this succeeds.
fl_status fl_open_picture(fl_picture *picture);
// After FL_UNSUPPORTED from a decode: has the fallback decode the picture instead.
fl_status fl_fall_back(fl_picture *picture);
void fl_close_picture(fl_picture *picture);
