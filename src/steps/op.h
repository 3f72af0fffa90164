// An op is a transform as the user wrote it. Drawing it for a sample gives that sample's steps.
#pragma once

#include "base/rng.h"
#include "steps/step.h"

// fastload/native/op.py has these by name, and says what each means to its callers.
typedef enum {
    FL_OP_RANDOM = 1 << 0, // FL_RANDOM_OP implies it; Python steps and views state it
    FL_OP_MOVES_PIXELS = 1 << 1,
    FL_OP_SHOWS_FILL = 1 << 2,
    FL_OP_RECOLOURS = 1 << 3,
    FL_OP_NEEDS_8_BITS = 1 << 4,
    FL_OP_WHITE_IS_255 = 1 << 5,
    FL_OP_READS_VALUES = 1 << 6,
    FL_OP_CHANGES_MEANING = 1 << 7,
    // These are for the core alone.
    FL_OP_CONTAINER = 1 << 8,
    FL_OP_FIXED = 1 << 9,       // with these args, every draw of a random op comes out the same
    FL_OP_MISCOUNTED = 1 << 10, // its list has a length that it cannot use

    FL_OP_WARPS = FL_OP_MOVES_PIXELS | FL_OP_SHOWS_FILL,
    FL_OP_MAPS_LEVELS = FL_OP_RECOLOURS | FL_OP_NEEDS_8_BITS | FL_OP_WHITE_IS_255,
} fl_op_trait;

typedef struct fl_op fl_op;

// FL_OP and FL_RANDOM_OP make these.
typedef struct {
    const char *name;
    const char *arg_names;
    int arg_count; // not counting a list at the end
    unsigned (*traits)(const fl_op *op);
    // A kind has one of these two.
    fl_status (*add)(const fl_op *op, fl_draft *draft);
    fl_status (*draw)(const fl_op *op, fl_draft *draft, fl_rng *rng);
} fl_op_kind;

struct fl_op {
    const fl_op_kind *kind;
    const double *args; // fastload/transforms has checked their values
    int arg_count;
    const fl_op *children;
    int child_count;
    fl_fill fill;
    fl_image operand; // a table or a patch, for the ops that take one
    int number;       // keys this op's draws
    int python_step;  // of a Python step: its place among the transform's, from 1
    unsigned traits;  // set by fl_check_op
};

static inline int fl_list_length(const fl_op *op) { return op->arg_count - op->kind->arg_count; }

// Checks the counts of args and children, and sets the traits. Every op needs it before a draw.
fl_status fl_check_op(fl_op *op, fl_error *error);

fl_status fl_draw(const fl_op *op, fl_draft *draft);

// These define the kind `fl_op_<name>`, and head the function that adds its steps:
//
//     FL_RANDOM_OP(zoom, FL_OP_WARPS | FL_IF(args->low == args->high, FL_OP_FIXED), low, high) {
//
// The args are doubles: `side`, a few as `range[2]`, or at the end a list of one or more as
// `sides[]`. The traits may read `op` and `args`. The function also gets `draft`, and only that of
// a random op gets `rng`, so an op cannot draw without being known to.
// clang-format off
#define FL_OP(name, traits, ...) \
    FL_OP_KIND(name, traits, add, (), (), ##__VA_ARGS__)
#define FL_RANDOM_OP(name, traits, ...) \
    FL_OP_KIND(name, traits, draw, (, fl_rng *rng), (, rng), ##__VA_ARGS__)
#define FL_IF(condition, traits) ((condition) ? (traits) : 0)

#define FL_UNWRAP(...) __VA_ARGS__
#define FL_OP_PARAMETERS(name) \
    __attribute__((unused)) const fl_op *op, __attribute__((unused)) const name##_args *args
#define FL_OP_KIND(name, own_traits, slot, rng_parameter, rng_argument, ...) \
    typedef struct { double none[0], ##__VA_ARGS__; } name##_args; \
    static fl_status name##_body(FL_OP_PARAMETERS(name), fl_draft *draft FL_UNWRAP rng_parameter); \
    static fl_status name##_entry(const fl_op *op, fl_draft *draft FL_UNWRAP rng_parameter) { \
        return name##_body(op, (const name##_args *)op->args, draft FL_UNWRAP rng_argument); \
    } \
    static unsigned name##_traits(const fl_op *op) { \
        __attribute__((unused)) const name##_args *args = (const name##_args *)op->args; \
        return own_traits; \
    } \
    const fl_op_kind fl_op_##name = {#name, #__VA_ARGS__, sizeof(name##_args) / sizeof(double), \
                                     name##_traits, .slot = name##_entry}; \
    static fl_status name##_body(FL_OP_PARAMETERS(name), fl_draft *draft FL_UNWRAP rng_parameter)
// clang-format on
