// Letting the JPEG decoder do part of a large shrink, which it does almost for free.
#pragma once

#include "ops/step.h"

// Returns 1, 2, 4 or 8, and rewrites the steps up to the first resize for a source that much
// smaller.
int fl_reduce_source(fl_step *steps, int count);
