// Letting the JPEG decoder do part of a large shrink, which it does almost for free.
#pragma once

#include "steps/step.h"

// 1, 2, 4 or 8.
int fl_most_reduction(const fl_step *steps, int count);
// Rewrites the steps up to the first resize for a source that is smaller by at most that.
void fl_reduce_source(fl_step *steps, int reduction);
