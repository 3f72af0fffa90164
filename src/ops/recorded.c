// Ops that only recorded calls use. The user's code has made every choice in them.
#include "ops/geometry.h"
#include "ops/warp.h"
#include "steps/copy.h"
#include "steps/lookup.h"
#include "steps/values.h"

static fl_status fit_expected(fl_step *step, fl_error *error) {
    const double *shape = step->chosen.each;
    if (step->channels == shape[0] && step->in.height == shape[1] && step->in.width == shape[2] &&
        step->dtype == shape[3])
        return FL_OK;
    return fl_fail(error, FL_BAD_FILE, "the picture is not what its header said");
}

static const fl_step_kind expect_step = {"a check", FL_ADDS, .fit = fit_expected};

// The user's code may mix a palette's indices, or take any channel for the last of two or four.
static fl_status forget_meaning(const fl_step *step, fl_values *values, fl_error *error) {
    (void)step, (void)error;
    values->meaning = FL_BANDS;
    return FL_OK;
}

static const fl_step_kind bands_step = {"a check", FL_REVALUES, .revalue = forget_meaning};

FL_OP(expect, 0, shape[4]) {
    FL_TRY(fl_add_step(draft, (fl_step){&expect_step, .chosen = {args->shape, 4}}));
    return fl_add_step(draft, (fl_step){.kind = &bands_step});
}

static fl_status keep_stored(const fl_step *step, fl_values *values, fl_error *error) {
    (void)step, (void)error;
    *values = fl_plain_values(values->stored, values->channels, values->arena);
    return FL_OK;
}

static const fl_step_kind stored_step = {"a Python step", FL_REVALUES, .revalue = keep_stored};

// Drops the arithmetic that was put off, which the recorded steps have in their table.
FL_OP(as_stored, FL_OP_CHANGES_MEANING) {
    return fl_add_step(draft, (fl_step){.kind = &stored_step});
}

FL_OP(finish, 0) { return draft->is_finished = true, FL_OK; }

// One of fastload's own transforms, with the key that its call drew.
FL_OP(transform, FL_OP_CONTAINER | FL_IF(op->child_count != 1, FL_OP_MISCOUNTED), high, low) {
    draft->key = (uint64_t)args->high << 32 | (uint64_t)args->low;
    return fl_draw(op->children, draft);
}

FL_OP(crop, FL_OP_MOVES_PIXELS, x, y, width, height) {
    if (!(args->x >= 0 && args->y >= 0 && args->width >= 1 && args->height >= 1 &&
          args->x + args->width <= draft->size.width &&
          args->y + args->height <= draft->size.height))
        return fl_fail(draft->error, FL_INVALID, "a crop must lie inside its image");
    return fl_add_crop(draft,
                       (fl_rect){(int)args->x, (int)args->y, (int)args->width, (int)args->height});
}

// As for a file with this EXIF tag.
FL_OP(orient, FL_OP_MOVES_PIXELS, tag) { return fl_add_orientation(draft, (int)args->tag); }

FL_OP(warp, FL_OP_WARPS, width, height, filter, matrix[8]) {
    FL_TRY(fl_check_size(args->width, args->height, FL_INVALID, draft->error));
    return fl_add_warp(draft, args->matrix, (fl_size){(int)args->width, (int)args->height},
                       (fl_point){0}, (fl_filter)args->filter, op->fill);
}

FL_OP(lookup, FL_OP_READS_VALUES) {
    return fl_add_step(draft, (fl_step){&fl_lookup_step, .table = op->operand});
}

static fl_status fit_channels(fl_step *step, fl_error *error) {
    for (int c = 0; c < step->chosen.count; c++)
        if (!(step->chosen.each[c] >= 0 && step->chosen.each[c] < step->channels))
            return fl_fail(error, FL_INVALID, "there is no channel %g", step->chosen.each[c]);
    step->channels = step->chosen.count;
    return FL_OK;
}

static fl_status run_channels(const fl_step *step, const fl_pass *pass) {
    for (int c = 0; c < step->channels; c++) {
        fl_image from = fl_plane(pass->from, (int)step->chosen.each[c]), to = fl_plane(pass->to, c);
        fl_copy_image(&from, &to);
    }
    return FL_OK;
}

static const fl_step_kind channels_step = {"a choice of channels", FL_ADDS, .rowwise = true,
                                           .fit = fit_channels, .run = run_channels};

FL_OP(channels, 0, each[]) {
    return fl_add_step(draft, (fl_step){&channels_step, .chosen = {args->each, op->arg_count}});
}

static fl_status fit_patch(fl_step *step, fl_error *error) {
    const fl_image *patch = &step->patch.pixels;
    if (patch->data && patch->channels == step->channels && patch->dtype == step->dtype)
        return FL_OK;
    return fl_fail(error, FL_INVALID, "a patch must have its image's channels and dtype");
}

static fl_status run_paste(const fl_step *step, const fl_pass *pass) {
    fl_copy_image(&pass->from, &pass->to);
    const fl_image *patch = &step->patch.pixels;
    int x = step->patch.x - pass->to_rect.x, y = step->patch.y - pass->to_rect.y;
    fl_rect shown = {fl_max(x, 0), fl_max(y, 0), 0, 0};
    shown.width = fl_min(x + patch->width, pass->to.width) - shown.x;
    shown.height = fl_min(y + patch->height, pass->to.height) - shown.y;
    if (shown.width <= 0 || shown.height <= 0) return FL_OK;
    fl_image to = fl_image_part(&pass->to, shown);
    fl_image from =
        fl_image_part(patch, (fl_rect){shown.x - x, shown.y - y, shown.width, shown.height});
    fl_copy_image(&from, &to);
    return FL_OK;
}

static const fl_step_kind paste_step = {"a patch", FL_ADDS, .rowwise = true, .fit = fit_patch,
                                        .run = run_paste};

FL_OP(paste, FL_OP_READS_VALUES, x, y) {
    return fl_add_step(draft,
                       (fl_step){&paste_step, .patch = {op->operand, (int)args->x, (int)args->y}});
}
