// What tifffile and ImageJ note in a TIFF's description, when its pages are parts of one array.
#pragma once

#include "codecs/tiff/page.h"

typedef struct {
    bool is_array; // the file was saved from one array, as opposed to from several pictures
    int64_t pages; // that the array fills; with one directory, they lie one after another
    // Unless told otherwise, tifffile saves (height, width, bands) with a page for each row.
    enum { FL_BANDS_FIRST, FL_BANDS_LAST, FL_BANDS_IN_DOUBT } order;
} fl_stack;

fl_stack fl_read_stack(fl_tiff_file *file, fl_tag description, fl_shape page);
