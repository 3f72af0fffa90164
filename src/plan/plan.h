// From drawn steps to pixels: fit the steps to a field, work backwards to the source pixels that
// they need, and run them.
#pragma once

#include "ops/op.h"

typedef struct {
    fl_step *steps;
    int count;
    fl_rect *needed; // [i] of step i's input; [count] is the whole output
    int reduction;   // how much the decoder shrinks the source first
    fl_shape result;
} fl_plan;

// A thread's working memory. Steps write to the two `passes` in turn.
typedef struct {
    fl_arena sample, passes[2];
} fl_scratch;

void fl_free_scratch(fl_scratch *scratch);

// What is known of a field before it is decoded.
typedef struct {
    fl_shape shape; // as stored
    int orientation;
    bool reducible;
} fl_origin;

fl_size fl_upright_size(const fl_origin *origin);

// `drawn` starts from the upright size.
fl_status fl_make_plan(const fl_draft *drawn, const fl_origin *origin, fl_plan *plan);

// `source` holds plan->needed[0], and is in scratch->passes[0] if it is in either.
fl_status fl_run_plan(const fl_plan *plan, fl_image source, const fl_image *result,
                      fl_scratch *scratch);
