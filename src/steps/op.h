// An op is a transform as the user wrote it. Drawing it for a sample gives that sample's steps.
#pragma once

#include "base/rng.h"
#include "steps/step.h"

typedef struct fl_op fl_op;

typedef struct {
    const char *name;
    fl_status (*draw)(const fl_op *op, fl_rng *rng, fl_draft *draft);
    const fl_step_kind *step; // instead of `draw`: always this one step, given the op's args
} fl_op_kind;

// The comment on each draw function lists its args. fastload/transforms has checked them.
struct fl_op {
    const fl_op_kind *kind;
    const double *args;
    int arg_count;
    const fl_op *children;
    int child_count;
    fl_fill fill;
    bool draws;
    int number;      // keys this op's draws
    int python_step; // of a Python step: its place among the transform's, from 1
};

fl_status fl_draw(const fl_op *op, fl_draft *draft);
