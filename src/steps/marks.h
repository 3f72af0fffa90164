// Boxes and keypoints. They move as each step is drawn, since a later draw may depend on them.
#pragma once

#include "steps/step.h"

// Doubles, since Python makes these as rows of one array: a header, then the marks.
typedef struct {
    double width, height; // of the frame that they are in; 0 while that is unknown
    double is_normalised;
    double is_mirrored; // by an odd number of reflections
    double format;      // that boxes are to come out in, which only Python reads; 0 for their own
} fl_marks_header;

typedef struct {
    double x, y, right, bottom; // a keypoint has no bottom, and its right is Python's to use
    double is_kept;             // for a keypoint: it has never left the frame
} fl_mark;

typedef struct fl_marks {
    fl_marks_header *header;
    fl_mark *each;
    int count;
    bool are_boxes;
} fl_marks;

fl_status fl_move_marks(const fl_draft *draft, const fl_step *step);
void fl_scale_marks(const fl_marks *marks, double x, double y);
void fl_clamp_box(fl_mark *box, fl_size size);
