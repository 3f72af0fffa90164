// Antialiased resizing.
#include <math.h>

#include "ops/geometry.h"
#include "ops/separable.h"

static fl_axis across(const fl_step *step) {
    return (fl_axis){step->filter, step->resize.x, step->in.width, step->out.width};
}

static fl_axis down(const fl_step *step) {
    return (fl_axis){step->filter, step->resize.y, step->in.height, step->out.height};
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
        .down_first = y.in > y.out && (any_order || goes_down_first(step->in, step->out)),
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

// height, width, filter
static fl_status draw_resize(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    return fl_add_resize(draft, op->args[1], op->args[0], (fl_filter)op->args[2]);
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

// shorter side or 0, most for the longer side or 0, filter
static fl_status draw_resize_shorter(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    return add_resize_by_side(draft, op->args[0], op->args[1], (fl_filter)op->args[2]);
}

// shorter side from, up to but not including, filter
static fl_status draw_random_resize(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    double side = op->args[0] + (double)fl_below(rng, (int64_t)(op->args[1] - op->args[0]));
    return add_resize_by_side(draft, side, 0, (fl_filter)op->args[2]);
}

// target width, height, scale low, high, filter
static fl_status draw_scale_jitter(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    const double *args = op->args;
    fl_size size = draft->size;
    // In single precision, as torchvision has it, since a side is rounded down.
    float ratio = (float)fmin(args[0] / size.width, args[1] / size.height) *
                  (float)fl_uniform(rng, args[2], args[3]);
    return fl_add_resize(draft, (float)size.width * ratio, (float)size.height * ratio,
                         (fl_filter)args[4]);
}

// filter, most for the longer side or 0, the shorter sides to choose from
static fl_status draw_random_shortest_size(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    fl_size size = draft->size;
    double ratio = op->args[2 + fl_below(rng, op->arg_count - 2)] / fl_min(size.width, size.height);
    if (op->args[1]) ratio = fmin(ratio, op->args[1] / fl_max(size.width, size.height));
    return fl_add_resize(draft, size.width * ratio, size.height * ratio, (fl_filter)op->args[0]);
}

const fl_op_kind fl_op_resize = {"resize", .draw = draw_resize};
const fl_op_kind fl_op_resize_shorter = {"resize_shorter", .draw = draw_resize_shorter};
const fl_op_kind fl_op_random_resize = {"random_resize", .draw = draw_random_resize};
const fl_op_kind fl_op_scale_jitter = {"scale_jitter", .draw = draw_scale_jitter};
const fl_op_kind fl_op_random_shortest_size = {"random_shortest_size",
                                               .draw = draw_random_shortest_size};
