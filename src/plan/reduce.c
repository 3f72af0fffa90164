#include "plan/reduce.h"

#include <math.h>

#include "ops/geometry.h"

// The decoder's shrink is a poor filter, so it leaves ours a shrink of two or more. It is least
// true at the edges, so it also leaves enough pixels for those to be a small share.
enum { SHRINK_LEFT = 2, SIDE_LEFT = 256, MOST_REDUCTION = 8 };

// One axis of the reduced image: its pixels, and where the true image lies among them.
typedef struct {
    int pixels;
    fl_span span;
} reduced_axis;

static reduced_axis reduce_axis(int length, int reduction) {
    return (reduced_axis){fl_divide_up(length, reduction), {0, (double)length / reduction}};
}

// A reduced pixel that the cut runs through is left out, so nothing outside a crop is read.
static void crop_axis(reduced_axis *axis, int *offset, int length, int reduction) {
    double start = axis->span.start + (double)*offset / reduction;
    double end = start + (double)length / reduction;
    bool cuts_end = end < axis->span.start + axis->span.length;
    *offset = *offset ? (int)ceil(start) : 0;
    axis->pixels = (cuts_end ? (int)floor(end) : axis->pixels) - *offset;
    axis->span = (fl_span){start - *offset, end - start};
}

static bool leaves_enough(int in, int out, int reduction) {
    return in / reduction >= fl_max(SHRINK_LEFT * out, SIDE_LEFT);
}

static void flip_axis(reduced_axis *axis) {
    axis->span.start = axis->pixels - axis->span.start - axis->span.length;
}

static void reduce_move(fl_step *step, reduced_axis *x, reduced_axis *y, int reduction) {
    step->in = (fl_size){x->pixels, y->pixels};
    if (step->kind == &fl_crop_step) {
        crop_axis(x, &step->window.x, step->out.width, reduction);
        crop_axis(y, &step->window.y, step->out.height, reduction);
    } else if (step->kind == &fl_transpose_step) {
        reduced_axis other = *x;
        *x = *y;
        *y = other;
    } else {
        flip_axis(step->kind == &fl_mirror_step ? x : y);
    }
    step->out = (fl_size){x->pixels, y->pixels};
}

int fl_most_reduction(const fl_step *steps, int count) {
    int moves = 0;
    while (moves < count && steps[moves].kind->effect == FL_MOVES) moves++;
    if (moves == count) return 1;
    const fl_step *resize = &steps[moves];
    if (resize->kind != &fl_resize_step || resize->filter == FL_NEAREST) return 1;

    int reduction = MOST_REDUCTION;
    while (reduction > 1 && !(leaves_enough(resize->in.width, resize->out.width, reduction) &&
                              leaves_enough(resize->in.height, resize->out.height, reduction)))
        reduction /= 2;
    return reduction;
}

void fl_reduce_source(fl_step *steps, int reduction) {
    reduced_axis x = reduce_axis(steps[0].in.width, reduction);
    reduced_axis y = reduce_axis(steps[0].in.height, reduction);
    fl_step *resize = steps;
    while (resize->kind != &fl_resize_step) reduce_move(resize++, &x, &y, reduction);
    resize->in = (fl_size){x.pixels, y.pixels};
    resize->resize.is_reduced = true;
    resize->resize.x = x.span;
    resize->resize.y = y.span;
}
