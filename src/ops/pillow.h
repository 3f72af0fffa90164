// Where Pillow's releases give different pixels, the steps do as the installed one does.
#pragma once

#include "kernels/kernels.h"

extern int fl_pillow_version; // 100 * major + minor

// The order of a resize's passes shows where a sharp filter overshoots.
bool fl_pillow_goes_down_first(fl_size in, fl_size out);

fl_blend fl_pillow_blend(double factor);

// What `level` becomes when `low` goes to 0 and `high` to 255.
uint8_t fl_pillow_stretch(int level, int low, int high);
