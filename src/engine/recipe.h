// What the engine is given: a recipe for all samples, and each field's input and output.
#pragma once

#include "codecs/codec.h"
#include "engine/index.h"
#include "engine/survey.h"
#include "plan/plan.h"

// One of a file, encoded bytes or decoded pixels. A listed file may come with its bytes, which are
// then not read again. The bytes of boxes or keypoints are as in steps/marks.h, and are changed in
// place.
typedef struct {
    fl_file file;
    fl_bytes bytes;
    fl_image pixels;
    fl_traits traits; // of `pixels`
} fl_input;

// A result goes to its `place` in the batch, if one of its shape is ready. Otherwise it is
// `spilled` into memory of its own, which the caller frees.
typedef struct {
    fl_image place, image;
    bool spilled;
    // A photo that waits for a Python step may be left unmade. It then gives only its shape as
    // bytes, and if they stand for floats, how.
    bool is_lazy, is_scaled;
    float scale[3], bias[3];
    fl_survey *survey; // if set, a photo gives this and no result
} fl_output;

typedef struct {
    const fl_op *transform;
    const fl_field *fields;
    int field_count;
    int views;
    int lead;         // the field that the others are aligned with
    const char *root; // of relative paths; may be NULL
    bool exact_decode, channels_last, may_seek;
    fl_indexes *indexes; // may be NULL
    fl_limits limits;
    enum { FL_LOADS, FL_READS_HEADERS, FL_SURVEYS } task;
    const fl_fallback *fallback;
    fl_store *cache; // may be NULL
    int identity;    // tells apart the recipes that share a cache
} fl_recipe;
