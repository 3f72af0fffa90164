// Flips and quarter turns, as three steps: mirror, upend and transpose.
#include "steps/copy.h"
#include "ops/geometry.h"

static fl_status copy_view(fl_image view, const fl_pass *pass) {
    fl_copy_image(&view, &pass->to);
    return FL_OK;
}

static fl_status run_mirror(const fl_step *step, const fl_pass *pass) {
    (void)step;
    return copy_view(fl_mirrored(pass->from), pass);
}

static fl_status run_transpose(const fl_step *step, const fl_pass *pass) {
    (void)step;
    return copy_view(fl_transposed(pass->from), pass);
}

static fl_rect mirror_needs(const fl_step *step, fl_rect wanted) {
    wanted.x = step->in.width - wanted.x - wanted.width;
    return wanted;
}

static fl_rect upend_needs(const fl_step *step, fl_rect wanted) {
    wanted.y = step->in.height - wanted.y - wanted.height;
    return wanted;
}

static fl_rect transpose_needs(const fl_step *step, fl_rect wanted) {
    (void)step;
    return (fl_rect){wanted.y, wanted.x, wanted.height, wanted.width};
}

static fl_point mirror_point(const fl_step *step, fl_point point) {
    return (fl_point){step->in.width - point.x, point.y};
}
static fl_point upend_point(const fl_step *step, fl_point point) {
    return (fl_point){point.x, step->in.height - point.y};
}
static fl_point transpose_point(const fl_step *step, fl_point point) {
    (void)step;
    return (fl_point){point.y, point.x};
}

const fl_step_kind fl_mirror_step = {.name = "flip",
                                     .effect = FL_MOVES,
                                     .rowwise = true,
                                     .needs = mirror_needs,
                                     .move = mirror_point,
                                     .reflects = true,
                                     .run = run_mirror};
const fl_step_kind fl_upend_step = {.name = "flip",
                                    .effect = FL_MOVES,
                                    .needs = upend_needs,
                                    .move = upend_point,
                                    .reflects = true,
                                    .view = fl_upended};
const fl_step_kind fl_transpose_step = {.name = "turn",
                                        .effect = FL_MOVES,
                                        .needs = transpose_needs,
                                        .move = transpose_point,
                                        .reflects = true,
                                        .run = run_transpose};

fl_status fl_add_orientation(fl_draft *draft, int orientation) {
    enum {
        UPENDS = 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7,
        MIRRORS = 1 << 2 | 1 << 3 | 1 << 7 | 1 << 8
    };
    fl_size turned = {draft->size.height, draft->size.width};
    if (UPENDS >> orientation & 1) FL_TRY(fl_add_step(draft, (fl_step){.kind = &fl_upend_step}));
    if (MIRRORS >> orientation & 1) FL_TRY(fl_add_step(draft, (fl_step){.kind = &fl_mirror_step}));
    if (orientation < 5) return FL_OK;
    return fl_add_step(draft, (fl_step){.kind = &fl_transpose_step, .out = turned});
}

fl_status fl_add_quarter_turns(fl_draft *draft, int turns) {
    return fl_add_orientation(draft, (int[]){1, 8, 3, 6}[turns]);
}

FL_RANDOM_OP(rotate90, FL_OP_MOVES_PIXELS) {
    return fl_add_quarter_turns(draft, (int)fl_below(rng, 4));
}

FL_OP(flip, FL_OP_MOVES_PIXELS, is_vertical) {
    return fl_add_step(draft,
                       (fl_step){.kind = args->is_vertical ? &fl_upend_step : &fl_mirror_step});
}
