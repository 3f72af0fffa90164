// Where each output pixel of a warp looks. Photo and mask share these positions, so they show
// their fills in the same pixels, and the arithmetic is that of Pillow's NEAREST.
#pragma once

#include "steps/step.h"

typedef struct fl_locator {
    void (*locate)(struct fl_locator *self, int y); // fills xs and ys for a row of the output
    const fl_step *step;
    fl_rect rect; // of the output
    int fraction_bits;
    int32_t *xs, *ys;
    int32_t *rows;       // for a plain scaling: the y of each
    int32_t fixed[2][3]; // for an affine warp: the matrix, from pixel indices
} fl_locator;

fl_status fl_start_locator(const fl_step *step, fl_rect rect, fl_arena *scratch,
                           fl_locator *locator);
