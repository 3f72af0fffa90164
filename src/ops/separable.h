// Running a separable filter over an image of any type.
#pragma once

#include "ops/taps.h"

typedef struct {
    const fl_weights *across; // NULL keeps the columns as they are
    const fl_weights *down;
    bool down_first; // 8-bit values are rounded and clamped between the passes, so order shows
} fl_separable;

fl_status fl_run_separable(const fl_separable *filter, const fl_pass *pass);
