// What the colour steps share.
#pragma once

#include "steps/op.h"

// Runs a step a row of one channel at a time.
typedef void fl_row_function(const fl_step *step, int channel, const uint8_t *from, uint8_t *to,
                             size_t count);
fl_status fl_run_by_channel(const fl_step *step, const fl_pass *pass, fl_row_function *function);
