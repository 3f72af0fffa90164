// Resampling weights along one axis, as Pillow defines them.
#pragma once

#include "kernels/kernels.h"
#include "steps/step.h"

typedef struct {
    fl_filter filter;
    fl_span span;   // of the input, which the whole output covers
    int in, out;    // lengths
    bool is_torchs; // whose weights have only the bits that let the largest fit an int16
} fl_axis;

// The inputs that outputs [at, at + count) read.
void fl_axis_range(const fl_axis *axis, int at, int count, int *start, int *covered);

// Taps in both precisions: `fixed` for 8-bit kernels, and `exact` laid out like its weights.
typedef struct {
    fl_taps fixed;
    double *exact;
} fl_weights;

// Room for weights, all zero. Set `exact`, `first` and `length`, then call fl_fix_weights.
fl_status fl_take_weights(fl_arena *arena, int count, int most_taps, fl_weights *weights);
// `fine` gives Pillow's precision, at some cost in speed.
void fl_fix_weights(fl_weights *weights, bool fine);

// Weights for outputs [at, at + count), over an input that starts at `origin`.
fl_status fl_axis_weights(const fl_axis *axis, int at, int count, int origin, fl_arena *arena,
                          fl_weights *weights);
