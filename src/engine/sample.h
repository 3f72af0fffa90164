// One sample's path: read, open, draw, plan, decode, run.
#pragma once

#include "engine/reader.h"

typedef struct {
    fl_status status;
    int field;
    bool with_lead; // the fault lies between that field and the lead
    fl_error error;
} fl_failure;

// There is one of these for each view, in a row. At stage 0 the first loads them all.
typedef struct fl_sample {
    const fl_recipe *recipe;
    uint64_t key;     // of its random draws
    fl_input *inputs; // one a field, like outputs
    fl_output *outputs;
    int stage;             // the Python steps done so far, the last of which made the inputs
    const fl_op *recorded; // as in fl_draft
    int recorded_count;
    int paused_at;  // once loaded: as in fl_draft
    bool is_loaded; // so that running its batch again passes it over
    int view;
    fl_failure failure;       // once loaded
    struct fl_sample *before; // one with a `call` that needs this one's outputs
    // If given, this is called with `context`, and none of the above is used. While any that come
    // before it are being loaded, that is left to the last of them. If one fails, it is not called.
    void (*call)(void *context);
    void *context;
    int awaited; // how many those are, and -1 once it is called; atomic
} fl_sample;

// Reads ahead for another thread. The result, which may be NULL, lasts until the worker's next use.
fl_reader *fl_fetch_sample(fl_sample *sample, fl_worker *worker);
// `fetched` is what fl_fetch_sample gave, or NULL.
fl_status fl_load_sample(fl_sample *sample, fl_reader *fetched, fl_worker *worker);
// The same, with scratch memory that the calling thread keeps until it ends.
fl_status fl_load_sample_here(fl_sample *sample);

// The shapes that the fields of a sample would come out in, without touching a pixel.
fl_status fl_foresee_shapes(const fl_recipe *recipe, uint64_t key, int view, fl_shape *shapes,
                            fl_failure *failure);
