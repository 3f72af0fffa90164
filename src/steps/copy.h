// Copying between layouts.
#pragma once

#include "steps/step.h"

extern const fl_step_kind fl_copy_step;

// The two have one shape, and any strides.
void fl_copy_image(const fl_image *from, const fl_image *to);

// Makes one long row of both images where their rows lie end to end, to spare a call a row.
void fl_join_rows(fl_image *a, fl_image *b);
