// A mask's labels. A mask travels as one byte a pixel, whatever its labels are, and a codebook
// says what each byte stands for. Only a mask with more than 256 labels travels as int64.
#pragma once

#include "steps/step.h"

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
    bool has_threshold;           // above which a pixel's brightest colour makes it 1, and else 0
    double threshold;
} fl_remap;

// Colours become one plane of labels, and bands a plane each.
fl_status fl_read_labels(const fl_image *decoded, fl_meaning meaning, const fl_remap *remap,
                         fl_arena *arena, fl_image *mask, fl_codebook *codebook, fl_error *error);

fl_status fl_check_label(double label, fl_dtype dtype, const char *what, fl_error *error);

// The byte for `label`, which gets a free one if need be; -1 if there is none.
int fl_code_for(fl_codebook *codebook, int64_t label);

// Adds the step that turns bytes into labels.
fl_status fl_add_decoding(fl_draft *draft, const fl_codebook *codebook, int channels,
                          fl_dtype dtype);
