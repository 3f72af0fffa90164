#include "plan/reduce.h"

#include <math.h>

#include "ops/geometry.h"

// The decoder's shrink is a poor filter. With this much left for ours, its aliasing is filtered
// out.
enum { SHRINK_LEFT = 2, MOST_REDUCTION = 8 };

// One axis of the reduced image: its whole pixels, and where the true image lies among them.
// Reduced pixels that straddle an edge are left out, so nothing outside a crop is read.
typedef struct {
    int pixels;
    fl_span span;
} reduced_axis;

static reduced_axis reduce_axis(int length, int reduction) {
    return (reduced_axis){length / reduction, {0, (double)length / reduction}};
}

static void crop_axis(reduced_axis *axis, int *offset, int length, int reduction) {
    double start = axis->span.start + (double)*offset / reduction;
    axis->span.length = (double)length / reduction;
    *offset = fl_max((int)ceil(start), 0);
    axis->pixels = fl_min((int)floor(start + axis->span.length), axis->pixels) - *offset;
    axis->span.start = start - *offset;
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

int fl_reduce_source(fl_step *steps, int count) {
    int moves = 0;
    while (moves < count && steps[moves].kind->effect == FL_MOVES) moves++;
    if (moves == count) return 1;
    fl_step *resize = &steps[moves];
    if (resize->kind != &fl_resize_step || resize->filter == FL_NEAREST) return 1;

    int shrink = fl_min(resize->in.width / resize->out.width, resize->in.height / resize->out.height);
    int reduction = 1;
    while (reduction < MOST_REDUCTION && 2 * reduction * SHRINK_LEFT <= shrink) reduction *= 2;
    if (reduction == 1) return 1;

    reduced_axis x = reduce_axis(steps[0].in.width, reduction);
    reduced_axis y = reduce_axis(steps[0].in.height, reduction);
    for (int i = 0; i < moves; i++) reduce_move(&steps[i], &x, &y, reduction);
    resize->in = (fl_size){x.pixels, y.pixels};
    resize->resize.x = x.span;
    resize->resize.y = y.span;
    return reduction;
}
