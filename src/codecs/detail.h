// Whether a picture survives as 8-bit RGB. The images are grey or RGB, with or without alpha.
#pragma once

#include "base/image.h"

// These two stop at the first pixels that say no. A no for a part holds for the whole.
bool fl_has_few_levels(const fl_image *bytes);
bool fl_has_one_colour(const fl_image *bytes);

// These need alpha.
bool fl_is_opaque(const fl_image *bytes);
fl_status fl_check_alpha(const fl_image *bytes, fl_error *error);

// `stored` is planar, and `bytes` is what it was scaled to.
fl_status fl_check_range(const fl_image *stored, const fl_image *bytes, fl_error *error);
