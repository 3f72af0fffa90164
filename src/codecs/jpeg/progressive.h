// The blocks in a crop of a progressive JPEG. Each scan is read only as far as the crop's last row,
// and no coefficient outside the crop is kept.
#pragma once

#include "base/image.h"
#include "codecs/jpeg/script.h"

typedef struct {
    // Given.
    fl_frame frame;
    fl_rect crop; // in MCUs

    int16_t *planes[3]; // each component's blocks, row by row
} fl_coefficients;

// FL_UNSUPPORTED for anything unusual.
fl_status fl_read_scans(fl_coefficients *coefficients, fl_bytes file, fl_arena *arena);

// The MCU must be in the crop.
void fl_copy_mcu(const fl_coefficients *coefficients, int column, int row, int16_t *const *blocks);
