// What the engine is given: a recipe for all samples, and each field's input and output.
#pragma once

#include "codecs/codec.h"
#include "engine/store.h"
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
    const fl_op *transform;
    const fl_field *fields; // the first sets the size that the others must have
    int field_count;
    const char *root; // of relative paths; may be NULL
    bool exact_decode, channels_last;
    fl_fallback fallback;
    fl_store *cache; // may be NULL
    int identity;    // tells apart the recipes that share a cache
} fl_recipe;
