// Antialiased resizing.
#include <math.h>

#include "ops/geometry.h"
#include "ops/separable.h"

static fl_axis across(const fl_step *step) {
    return (fl_axis){step->filter, step->resize.x, step->in.width, step->out.width,
                     step->resize.is_torchs};
}

static fl_axis down(const fl_step *step) {
    return (fl_axis){step->filter, step->resize.y, step->in.height, step->out.height,
                     step->resize.is_torchs};
}

static bool is_unchanged(const fl_axis *axis) { return axis->span.length == axis->out; }

static fl_rect needs(const fl_step *step, fl_rect wanted) {
    fl_axis x = across(step), y = down(step);
    fl_rect needed = wanted;
    if (!is_unchanged(&x)) fl_axis_range(&x, wanted.x, wanted.width, &needed.x, &needed.width);
    fl_axis_range(&y, wanted.y, wanted.height, &needed.y, &needed.height);
    return needed;
}

// Pillow's rule. The order of the passes shows where a sharp filter overshoots.
static bool goes_down_first(fl_size in, fl_size out) {
    return in.height - out.height > 2 * (in.width - out.width);
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_axis x = across(step), y = down(step);
    fl_rect from = pass->from_rect, to = pass->to_rect;
    fl_weights x_weights, y_weights;
    bool any_order = step->filter == FL_NEAREST || step->resize.is_reduced;
    fl_separable filter = {
        .down = &y_weights,
        .down_first =
            y.in > y.out && !y.is_torchs && (any_order || goes_down_first(step->in, step->out)),
    };
    FL_TRY(fl_axis_weights(&y, to.y, to.height, from.y, pass->scratch, &y_weights));
    if (!is_unchanged(&x)) {
        FL_TRY(fl_axis_weights(&x, to.x, to.width, from.x, pass->scratch, &x_weights));
        filter.across = &x_weights;
    }
    return fl_run_separable(&filter, pass);
}

static fl_point move(const fl_step *step, fl_point point) {
    return (fl_point){point.x * step->out.width / step->in.width,
                      point.y * step->out.height / step->in.height};
}

const fl_step_kind fl_resize_step = {
    .name = "resize", .effect = FL_RESAMPLES, .needs = needs, .move = move, .run = run};

fl_status fl_add_resize(fl_draft *draft, double width, double height, fl_filter filter) {
    width = fmax(floor(width), 1);
    height = fmax(floor(height), 1);
    FL_TRY(fl_check_size(width, height, FL_INVALID, draft->error));
    fl_size in = draft->size, out = {(int)width, (int)height};
    if (fl_same_size(in, out)) return FL_OK;
    return fl_add_step(draft, (fl_step){
                                  .kind = &fl_resize_step,
                                  .out = out,
                                  .filter = filter,
                                  .resize = {{0, in.width}, {0, in.height}},
                              });
}

FL_OP(resize, FL_OP_MOVES_PIXELS, height, width, filter) {
    return fl_add_resize(draft, args->width, args->height, (fl_filter)args->filter);
}

// torch's antialiased resize of bytes.
FL_OP(resize_as_torch, FL_OP_MOVES_PIXELS, height, width, filter) {
    int before = draft->count;
    FL_TRY(fl_add_resize(draft, args->width, args->height, (fl_filter)args->filter));
    if (draft->count > before) draft->steps[before].resize.is_torchs = true;
    return FL_OK;
}

// Either of `wanted`, for the shorter side, and `most`, for the longer, may be 0.
static fl_status add_resize_by_side(fl_draft *draft, double wanted, double most, fl_filter filter) {
    fl_size size = draft->size;
    double shorter = fl_min(size.width, size.height), longer = fl_max(size.width, size.height);
    if (wanted) {
        longer = floor(wanted * longer / shorter);
        shorter = wanted;
    }
    if (most && (longer > most || !wanted)) {
        shorter = most * shorter / longer;
        longer = most;
    }
    bool tall = size.width <= size.height;
    return fl_add_resize(draft, tall ? shorter : longer, tall ? longer : shorter, filter);
}

FL_OP(resize_shorter, FL_OP_MOVES_PIXELS, side, most, filter) {
    return add_resize_by_side(draft, args->side, args->most, (fl_filter)args->filter);
}

// The shorter side is less than `high`, unless that is `low`.
FL_RANDOM_OP(random_resize, FL_OP_MOVES_PIXELS, low, high, filter) {
    double side = args->low + (double)fl_below(rng, (int64_t)(args->high - args->low));
    return add_resize_by_side(draft, side, 0, (fl_filter)args->filter);
}

FL_RANDOM_OP(scale_jitter, FL_OP_MOVES_PIXELS, width, height, scale[2], filter) {
    fl_size size = draft->size;
    // In single precision, as torchvision has it, since a side is rounded down.
    float ratio = (float)fmin(args->width / size.width, args->height / size.height) *
                  (float)fl_uniform(rng, args->scale[0], args->scale[1]);
    return fl_add_resize(draft, (float)size.width * ratio, (float)size.height * ratio,
                         (fl_filter)args->filter);
}

// `most` bounds the longer side, unless it is 0.
FL_RANDOM_OP(random_shortest_size, FL_OP_MOVES_PIXELS | FL_IF(fl_list_length(op) == 1, FL_OP_FIXED),
             filter, most, sides[]) {
    fl_size size = draft->size;
    double ratio = args->sides[fl_below(rng, fl_list_length(op))] / fl_min(size.width, size.height);
    if (args->most) ratio = fmin(ratio, args->most / fl_max(size.width, size.height));
    return fl_add_resize(draft, size.width * ratio, size.height * ratio, (fl_filter)args->filter);
}
