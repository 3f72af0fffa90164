// A step is one thing done to one sample, with every random choice already made.
#pragma once

#include "base/image.h"

typedef enum { FL_NEAREST, FL_BILINEAR, FL_BICUBIC, FL_LANCZOS } fl_filter;
typedef enum { FL_CONSTANT, FL_EDGE, FL_REFLECT, FL_SYMMETRIC } fl_border;

// What shows where a step looks outside its input.
typedef struct {
    int count; // 1 for every channel alike, else the channels; 0 where the step shows nothing
    double values[4];
    bool has_mask_value;
    double mask_value;
} fl_fill;

static inline double fl_fill_of(const fl_fill *fill, int channel) {
    return fill->values[fill->count > 1 ? channel : 0];
}

// Where along one axis of its input a resize looks.
typedef struct {
    double start, length;
} fl_span;

// Pixel centres are at 0.5.
typedef struct {
    double x, y;
} fl_point;

typedef struct fl_step fl_step;
typedef struct fl_values fl_values;

// One run of a step. The images hold just the rectangles, which are in the step's own frames.
typedef struct {
    fl_image from, to;
    fl_rect from_rect, to_rect;
    fl_arena *scratch;
} fl_pass;

typedef enum {
    FL_MOVES,     // every field; only moves pixels, so their values do not matter
    FL_RESAMPLES, // every field; mixes pixels or fills some in
    FL_FILTERS,   // photos; mixes pixels
    FL_RECOLOURS, // 8-bit photos
    FL_ADDS,      // photos; works on what the values mean, not on how they are stored
    FL_REVALUES,  // photos; changes what the values mean (see values.h)
} fl_effect;

typedef struct {
    const char *name;
    fl_effect effect;
    // An output row depends on the same input row alone, so such steps can share one pass.
    bool rowwise;

    // The part of the input that `wanted` depends on. NULL: the same rectangle.
    fl_rect (*needs)(const fl_step *step, fl_rect wanted);
    // Where a point of the input goes. NULL: nowhere.
    fl_point (*move)(const fl_step *step, fl_point point);
    // Makes what `move` reads. Optional.
    fl_status (*prepare_move)(const fl_step *step, fl_arena *scratch);
    bool reflects;     // left and right change places
    bool clamps_boxes; // to the output's frame
    // Checks the input's channels and dtype, which `step` holds, and puts the output's there.
    // Optional.
    fl_status (*fit)(fl_step *step, fl_error *error);

    // Looks at the whole input before any of it is run, and notes what it found in the step.
    fl_status (*measure)(fl_step *step, const fl_image *whole, fl_arena *arena);

    // A kind has one of these three, or none if `needs` says it all.
    fl_status (*run)(const fl_step *step, const fl_pass *pass);
    fl_image (*view)(fl_image image); // touches no pixel
    fl_status (*revalue)(const fl_step *step, fl_values *values, fl_error *error);
} fl_step_kind;

struct fl_step {
    const fl_step_kind *kind;
    fl_size in, out;
    bool is_fixed; // comes before every random op, so it is the same in every epoch
    fl_filter filter;
    fl_fill fill;
    fl_point box_shift; // added to boxes after `move`
    int channels;       // of the output, like dtype; both are set for each field in turn
    fl_dtype dtype;
    bool keeps_alpha; // the last channel is copied, and the step sees only the others
    double level;     // what one stored unit stands for
    union {
        struct {
            int x, y; // of the output's corner in the input
            fl_border border;
        } window;
        struct {
            fl_span x, y;
            bool is_reduced; // by the decoder, so it is not exact anyway
            bool is_torchs;  // with the weights and the order of torch's resize of bytes
        } resize;
        struct {
            double matrix[8]; // from output to input; the last two make it a perspective
            struct fl_displacement *displacement; // instead of the matrix, if not NULL
        } warp;
        struct {
            fl_rect part;
            uint64_t key;
        } erase;
        struct {
            double factor;
            int base; // what the factor scales distances from
            int keep;
            double threshold;
            bool in_levels; // of 8 bits, whatever the values mean
            int order[3];
            int greys;             // channels to make
            const uint8_t *tables; // 256 bytes a channel
        } colour;
        struct {
            double sigma;
            fl_size radius;
        } blur;
        struct {
            double mean, sigma;
            bool clips;
            uint64_t key;
        } noise;
        struct {
            fl_size radius;
            uint32_t inner[2], outer[2]; // weights, across and down
            int passes;
        } box;
        fl_image table; // a row of 256 values for each channel, or one for all
        struct {
            fl_image pixels;
            int x, y;
        } patch;
        struct {
            const double *each;
            int count;
        } chosen; // channels
        struct {
            const double *scale, *bias; // one a channel
        } convert;
        struct {
            fl_dtype dtype;
            bool rescales;
        } to_dtype;
        struct {
            const double *mean, *deviation;
            int count;
        } normalize;
    };
};

// The steps of one sample, as its ops draw them.
typedef struct {
    fl_step *steps;
    int count, capacity;
    fl_size size; // after the last step
    // Python steps cut a transform into stages. The draft has the steps of one of them.
    int stages_to_skip;
    int paused_at; // the number of the Python step that ends the stage, from 1; else 0
    // What the next Python steps did is known already, as an op for each.
    const struct fl_op *recorded;
    int recorded_count;
    bool is_finished; // so that all later ops are skipped
    int view;
    struct fl_marks *marks;
    int marks_count;
    bool past_fixed; // a random op has been drawn
    uint64_t key;
    fl_arena *arena;
    fl_error *error;
} fl_draft;

// For `needs`.
fl_rect fl_needs_all(const fl_step *step, fl_rect wanted);

// Sets `step.in`, and `step.out` too if that is left zero.
fl_status fl_add_step(fl_draft *draft, fl_step step);
