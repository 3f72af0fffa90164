// From drawn steps to pixels: fit the steps to a field, work backwards to the source pixels that
// they need, and run them.
#pragma once

#include "codecs/photo.h"
#include "steps/labels.h"
#include "steps/op.h"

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

typedef enum {
    FL_PHOTO,
    FL_MASK,      // follows the geometry, by nearest neighbour
    FL_MAP,       // follows the geometry, with the photo's filter
    FL_INSTANCES, // as a mask, but a plane for each object, and no labels
    // These have no pixels.
    FL_BOXES,
    FL_KEYPOINTS,
    FL_PASSENGER, // the core leaves it alone
} fl_role;

// How one field is treated in every sample.
typedef struct {
    fl_role role;
    enum { FL_AUTO, FL_STORED, FL_UPRIGHT } orientation;
    fl_conversion conversion; // for photos
    bool keeps_indices;       // of a photo with a palette
    fl_pillows_share pillows;
    void *spec; // for the fallback
    // These are not for photos.
    bool has_fill, has_dtype;
    double fill;
    fl_dtype dtype;
    fl_remap remap;
} fl_field;

// What is known of a field before its pixels are.
typedef struct {
    fl_shape shape; // before any turn
    fl_meaning meaning;
    int orientation;
    int tag; // the file's own orientation, even if that is to be ignored
    bool reducible;
    const fl_codebook *codebook; // of an 8-bit mask
} fl_origin;

fl_size fl_upright_size(const fl_origin *origin);

// `drawn` starts from the upright size. The plan's reduction is the most that it can take.
fl_status fl_make_plan(const fl_draft *drawn, const fl_field *field, const fl_origin *origin,
                       fl_plan *plan);

// Settles the reduction, and finds the pixels needed.
fl_status fl_finish_plan(fl_plan *plan, int reduction, fl_arena *arena);

// Splits a plan after its fixed steps. `head` makes the whole of their result, and `tail` goes on
// from its part tail->needed[0].
fl_status fl_split_plan(const fl_plan *plan, const fl_origin *origin, fl_arena *arena,
                        fl_plan *head, fl_plan *tail);

// `source` holds plan->needed[0], and is in scratch->passes[0] if it is in either.
fl_status fl_run_plan(const fl_plan *plan, fl_image source, const fl_image *result,
                      fl_scratch *scratch);
