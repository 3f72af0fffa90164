// One sample's path: read, open, draw, plan, decode, run.
#pragma once

#include "engine/recipe.h"
#include "engine/worker.h"

// There is one of these for each view, in a row. At stage 0 the first loads them all.
typedef struct {
    const fl_recipe *recipe;
    uint64_t key;     // of its random draws
    fl_input *inputs; // one a field, like outputs
    fl_output *outputs;
    int stage;      // the Python steps done so far, the last of which made the inputs
    int paused_at;  // once loaded: as in fl_draft
    bool is_loaded; // so that running its batch again passes it over
    int view;
} fl_sample;

typedef struct {
    fl_status status;
    int field;
    bool with_lead; // the fault lies between that field and the lead
    fl_error error;
} fl_failure;

fl_status fl_load_sample(fl_sample *sample, fl_worker *worker, fl_failure *failure);
// The same, with scratch memory that the calling thread keeps until it ends.
fl_status fl_load_sample_here(fl_sample *sample, fl_failure *failure);

// The shapes that the fields of a sample would come out in, without touching a pixel.
fl_status fl_foresee_shapes(const fl_recipe *recipe, uint64_t key, int view, fl_shape *shapes,
                            fl_failure *failure);
