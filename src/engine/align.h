// Putting a sample's annotations in the frame of its photo, which an EXIF tag may turn.
#pragma once

#include "engine/recipe.h"
#include "steps/marks.h"

// What an annotation is aligned with.
typedef struct {
    const fl_origin *origin;
    const fl_field *field;
} fl_lead;

// How far marks may reach and still fit a side. Labels overshoot their photo a little, which says
// nothing about their frame.
static inline double fl_most_reach(int side) { return 1.1 * side + 2; }

// Sets the orientation of a mask or map that has none of its own.
fl_status fl_align_image(fl_lead lead, const fl_field *field, fl_origin *origin, fl_error *error);
// Leaves the marks in upright pixels.
fl_status fl_align_marks(fl_lead lead, const fl_field *field, fl_marks *marks, fl_arena *arena,
                         fl_error *error);

fl_status fl_unequal_sizes(fl_lead lead, fl_size a, fl_size b, fl_error *error);
