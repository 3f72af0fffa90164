// Flips and quarter turns, as three steps: mirror, upend and transpose.
#include "kernels/kernels.h"
#include "ops/copy.h"
#include "ops/geometry.h"

static void mirror_view(fl_image *image) {
    image->data += (image->width - 1) * image->pixel_stride;
    image->pixel_stride = -image->pixel_stride;
}

static void upend_view(fl_image *image) {
    image->data += (image->height - 1) * image->row_stride;
    image->row_stride = -image->row_stride;
}

static void transpose_view(fl_image *image) {
    fl_image old = *image;
    image->width = old.height;
    image->height = old.width;
    image->pixel_stride = old.row_stride;
    image->row_stride = old.pixel_stride;
}

// 8-bit planes go through `kernel`; wider types are copied from `view`.
static fl_status rearrange(const fl_pass *pass, void (*kernel)(const fl_image *, const fl_image *),
                           void (*view)(fl_image *)) {
    fl_image from = pass->from, to = pass->to;
    if (from.dtype != FL_U8) {
        view(&from);
        fl_copy_image(&from, &to);
        return FL_OK;
    }
    for (int channel = 0; channel < to.channels; channel++) {
        from.data = fl_row(&pass->from, channel, 0);
        to.data = fl_row(&pass->to, channel, 0);
        kernel(&from, &to);
    }
    return FL_OK;
}

static fl_status run_mirror(const fl_step *step, const fl_pass *pass) {
    (void)step;
    return rearrange(pass, fl_kernels->mirror, mirror_view);
}

static fl_status run_transpose(const fl_step *step, const fl_pass *pass) {
    (void)step;
    return rearrange(pass, fl_kernels->transpose, transpose_view);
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

const fl_step_kind fl_mirror_step = {
    .name = "flip", .effect = FL_MOVES, .rowwise = true, .needs = mirror_needs, .run = run_mirror};
const fl_step_kind fl_upend_step = {
    .name = "flip", .effect = FL_MOVES, .needs = upend_needs, .view = upend_view};
const fl_step_kind fl_transpose_step = {
    .name = "turn", .effect = FL_MOVES, .needs = transpose_needs, .run = run_transpose};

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

// probability, vertical
static fl_status draw_flip(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    if (fl_uniform(rng, 0, 1) >= op->args[0]) return FL_OK;
    return fl_add_step(draft, (fl_step){.kind = op->args[1] ? &fl_upend_step : &fl_mirror_step});
}

const fl_op_kind fl_op_flip = {"flip", .draw = draw_flip};
