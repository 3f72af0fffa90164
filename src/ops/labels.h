// A mask's labels. A mask travels as one byte a pixel, whatever its labels are, and a codebook
// says what each byte stands for. Only a mask with more than 256 labels travels as int64.
#pragma once

#include "ops/step.h"

typedef struct {
    int64_t label[256];
    bool used[256];
} fl_codebook;

// How a mask's values become labels.
typedef struct {
    int count;
    const int64_t *keys, *labels; // sorted by key
    bool by_colour;               // keys are 0xRRGGBB
    fl_dtype dtype;               // which every label must fit
} fl_remap;

// From a decoded mask of grey or RGB, with or without alpha, to one plane.
fl_status fl_read_labels(const fl_image *decoded, const fl_remap *remap, fl_arena *arena,
                         fl_image *mask, fl_codebook *codebook, fl_error *error);

fl_status fl_check_label(double label, fl_dtype dtype, const char *what, fl_error *error);

// The byte for `label`, which gets a free one if need be; -1 if there is none.
int fl_code_for(fl_codebook *codebook, int64_t label);

// Adds the step that turns bytes into labels.
fl_status fl_add_decoding(fl_draft *draft, const fl_codebook *codebook, fl_dtype dtype);
