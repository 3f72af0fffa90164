// TIFF's container, which EXIF uses too: a chain of directories, each a list of tags.
#pragma once

#include "base/file.h"

typedef struct {
    // Given. Bytes that are not held come from the stream.
    fl_bytes held;
    const fl_stream *stream;
    uint64_t size;
    fl_error *error;

    bool is_big_endian, is_bigtiff;
    uint64_t next;       // directory; 0 after the last
    uint64_t tags_read;  // which bounds a chain that loops
    fl_status status;    // of the first read that failed
    uint8_t window[512]; // the stream's bytes that were last read
    uint64_t window_start, window_end;
} fl_tiff_file;

// clang-format off
#define FL_TIFF_TAGS(X) \
    X(SUBFILE_TYPE, 254) X(WIDTH, 256) X(HEIGHT, 257) X(BITS, 258) X(COMPRESSION, 259) \
    X(PHOTOMETRIC, 262) X(FILL_ORDER, 266) X(DESCRIPTION, 270) X(STRIP_OFFSETS, 273) \
    X(ORIENTATION, 274) X(SAMPLES, 277) X(STRIP_ROWS, 278) X(STRIP_BYTES, 279) X(PLANAR, 284) \
    X(PREDICTOR, 317) X(TILE_WIDTH, 322) X(TILE_HEIGHT, 323) X(TILE_OFFSETS, 324) \
    X(TILE_BYTES, 325) X(EXTRA_SAMPLES, 338) X(SAMPLE_FORMAT, 339) X(XMP, 700) X(DEPTH, 32997)
#define FL_TAG_NAME(name, code) FL_TAG_##name,
typedef enum { FL_TIFF_TAGS(FL_TAG_NAME) FL_TAGS } fl_tag_name;
// clang-format on

typedef struct {
    uint64_t at, count; // of its values in the file; the count is 0 for a missing tag
    int type;
} fl_tag;

typedef struct {
    fl_tag tags[FL_TAGS];
} fl_directory;

bool fl_is_tiff(fl_bytes start);

fl_status fl_read_tiff_header(fl_tiff_file *file);
// Reads the next one.
fl_status fl_read_directory(fl_tiff_file *file, fl_directory *directory);

// A whole number of the tag, or `otherwise` if it has none at that index.
uint64_t fl_tag_value(fl_tiff_file *file, fl_tag tag, uint64_t index, uint64_t otherwise);
// 1 to 8, or 0 if there is no tag.
int fl_tiff_orientation(fl_tiff_file *file, const fl_directory *directory);

// Points `bytes` at a range of the file, after reading it into `room` if it is not held.
fl_status fl_tiff_range(fl_tiff_file *file, uint64_t at, uint64_t size, uint8_t *room,
                        fl_bytes *bytes);
fl_status fl_check_tiff_range(const fl_tiff_file *file, uint64_t at, uint64_t size);
