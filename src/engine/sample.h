// One sample's path: read, open, draw, plan, decode, run.
#pragma once

#include "codecs/codec.h"
#include "plan/plan.h"

// One of a path, encoded bytes or decoded pixels.
typedef struct {
    const char *path;
    fl_bytes bytes;
    fl_image pixels;
    int orientation; // of `pixels`
} fl_input;

// `image` comes in as the sample's place in the batch, if one is ready. A result of another shape
// is `spilled` into memory of its own instead, which the caller frees.
typedef struct {
    fl_image image;
    bool spilled;
} fl_output;

typedef struct {
    bool ignores_orientation;
} fl_field;

// Everything that the samples of a loader have in common.
typedef struct {
    const fl_op *transform;
    const fl_field *fields;
    int field_count;
    const char *root; // of relative paths; may be NULL
    bool exact_decode, channels_last;
    fl_fallback fallback;
} fl_recipe;

typedef struct {
    uint64_t key;           // of its random draws
    const fl_input *inputs; // one a field, like outputs
    fl_output *outputs;
} fl_sample;

typedef struct {
    fl_status status;
    int field;
    fl_error error;
} fl_failure;

fl_status fl_load_sample(const fl_recipe *recipe, const fl_sample *sample, fl_scratch *scratch,
                         fl_failure *failure);
// The same, with scratch memory that the calling thread keeps until it ends.
fl_status fl_load_sample_here(const fl_recipe *recipe, const fl_sample *sample,
                              fl_failure *failure);

// The shapes that the fields of a sample would come out in, without touching a pixel.
fl_status fl_foresee_shapes(const fl_recipe *recipe, uint64_t key, fl_shape *shapes,
                            fl_failure *failure);
