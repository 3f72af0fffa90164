// The field of an elastic warp: uniform noise, blurred.
#pragma once

#include "steps/step.h"

// A smooth random shift for each pixel. The first field to need it makes it, for all of them.
typedef struct fl_displacement {
    double alpha[2], sigma[2]; // for x and for y
    uint64_t key;
    fl_arena *arena;
    float *planes[2]; // times alpha / 2, in pixels
} fl_displacement;

fl_status fl_make_displacement(fl_displacement *field, fl_size size, fl_arena *scratch);

// Where the displaced image shows the point.
fl_point fl_undo_displacement(const fl_displacement *field, fl_size size, fl_point point);
