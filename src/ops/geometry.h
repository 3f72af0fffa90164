// The geometric steps that several ops, and the plan, build on.
#pragma once

#include "steps/op.h"

extern const fl_step_kind fl_crop_step, fl_mirror_step, fl_upend_step, fl_transpose_step,
    fl_resize_step;

typedef struct {
    int left, top, right, bottom;
} fl_margins;

static inline fl_margins fl_margins_of(const double sides[4]) {
    return (fl_margins){(int)sides[0], (int)sides[1], (int)sides[2], (int)sides[3]};
}

static inline bool fl_padding_fills(double border, const double sides[4], bool may_grow) {
    return border == FL_CONSTANT &&
           (may_grow || sides[0] > 0 || sides[1] > 0 || sides[2] > 0 || sides[3] > 0);
}

// Each adds nothing where it would change nothing.
fl_status fl_add_crop(fl_draft *draft, fl_rect part);
fl_status fl_add_pad(fl_draft *draft, fl_margins margins, fl_border border, fl_fill fill);
fl_status fl_add_resize(fl_draft *draft, double width, double height, fl_filter filter);
// Turns upright an image stored under this EXIF orientation (1 to 8).
fl_status fl_add_orientation(fl_draft *draft, int orientation);
// Anticlockwise, 0 to 3.
fl_status fl_add_quarter_turns(fl_draft *draft, int turns);

// Of a rectangle with a random share of the area, and a random ratio of x to y.
fl_point fl_draw_sides(fl_rng *rng, fl_size size, const double scale[2], const double ratio[2]);

fl_point fl_move_by_window(const fl_step *step, fl_point point);

// Where position `at` falls in a line of `length`, or -1 where FL_CONSTANT shows the fill.
int fl_border_index(int at, int length, fl_border border);
// The smallest range of such a line that covers positions [at, at + count). Never empty.
void fl_border_range(int at, int count, int length, fl_border border, int *start, int *covered);
