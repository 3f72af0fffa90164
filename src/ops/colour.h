// The colour steps that several ops build on.
#pragma once

#include "ops/op.h"

// In the order that the op "adjust" numbers them.
typedef enum { FL_BRIGHTNESS, FL_CONTRAST, FL_SATURATION, FL_HUE } fl_adjustment;

extern const fl_step_kind fl_autocontrast_step, fl_equalize_step;

fl_status fl_add_adjustment(fl_draft *draft, fl_adjustment which, double factor);
fl_status fl_add_sharpness(fl_draft *draft, double factor);
// Keeps the bits of `keep`, then inverts values of `threshold` and above.
fl_status fl_add_bit_mask(fl_draft *draft, int keep, double threshold);

// Runs a step a row of one channel at a time.
typedef void fl_row_function(const fl_step *step, int channel, const uint8_t *from, uint8_t *to,
                             size_t count);
fl_status fl_run_by_channel(const fl_step *step, const fl_pass *pass, fl_row_function *function);
