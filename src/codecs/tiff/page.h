// One page of a TIFF: a grid of segments, which are strips or tiles.
#pragma once

#include "codecs/limits.h"
#include "codecs/tiff/directory.h"

typedef struct {
    int number; // among the file's directories
    fl_shape shape;
    int bits;
    fl_size segment;
    bool is_planar; // each channel has segments of its own
    uint64_t compression, predictor;
    bool is_plain; // so that fl_read_page can read it
    fl_tag offsets, sizes;
    uint64_t shift; // of its segments from those offsets
} fl_page;

// FL_UNSUPPORTED if its values are of no dtype that the core has.
fl_status fl_describe_page(fl_tiff_file *file, const fl_directory *directory,
                           const fl_limits *limits, fl_page *page);

// Memory that all segments of one decode use in turn.
typedef struct {
    fl_arena *arena;
    struct fl_page_buffer {
        uint8_t *data;
        size_t size;
    } packed, unpacked, row;
} fl_page_buffers;

// Fills `image` from (x, y) on, and reads only the segments that lie there. FL_UNSUPPORTED for an
// anomaly.
fl_status fl_read_page(fl_tiff_file *file, const fl_page *page, int x, int y, const fl_image *image,
                       fl_page_buffers *buffers);
