// The warp step, in which each output pixel looks up a position in the input.
#pragma once

#include "ops/displacement.h"
#include "steps/op.h"

extern const fl_step_kind fl_warp_step;

// `matrix` takes the output's coordinates to the input's, with pixel centres at 0.5.
fl_status fl_add_warp(fl_draft *draft, const double matrix[8], fl_size out, fl_point box_shift,
                      fl_filter filter, fl_fill fill);
