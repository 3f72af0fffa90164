#include "plan/fit.h"

#include "ops/alpha.h"
#include "ops/geometry.h"
#include "steps/values.h"
#include "ops/warp.h"

// Whether the step means the same on the stored numbers as on what they stand for.
static bool can_run_on_stored(const fl_step *step, const fl_values *values) {
    if (step->kind->effect == FL_MOVES || !fl_values_pending(values)) return true;
    if (values->scale || step->kind->effect == FL_ADDS) return false;
    for (int c = 0; c < step->fill.count; c++) {
        double stored = step->fill.values[c] / values->level;
        if (stored < 0 || stored > fl_dtypes[values->stored].highest + 0.5) return false;
    }
    return values->stored == FL_U8 || step->kind->effect == FL_RECOLOURS;
}

static fl_status ready_for_colour(fl_draft *draft, const fl_step *step, fl_values *values) {
    fl_error *error = draft->error;
    if (values->meaning == FL_INDICES)
        return fl_fail(error, FL_INVALID,
                       "%s needs colours, and this PIL image has the mode 'P' or '1': mark it "
                       "with fl.Image",
                       step->kind->name);
    if (values->was_normalised)
        return fl_fail(error, FL_INVALID, "%s must come before Normalize", step->kind->name);
    if (values->stored != FL_U8 && values->byte_level) return fl_add_return_to_bytes(draft, values);
    if (values->stored != FL_U8)
        return fl_fail(error, FL_INVALID, "%s needs 8-bit pixels, and these are %s",
                       step->kind->name, fl_dtypes[values->stored].name);
    return FL_OK;
}

static fl_status fit_fill(fl_step *step, const fl_values *values, fl_error *error) {
    if (step->fill.count > 1 && step->fill.count != values->channels)
        return fl_fail(error, FL_INVALID, "the fill has %d values for an image of %d channel%s",
                       step->fill.count, values->channels, values->channels == 1 ? "" : "s");
    for (int c = 0; c < step->fill.count; c++) step->fill.values[c] /= values->level;
    return FL_OK;
}

static fl_status add_fitted(fl_draft *draft, fl_step step, fl_values *values) {
    step.keeps_alpha =
        step.kind->effect == FL_RECOLOURS && fl_has_alpha(values->meaning, values->channels);
    step.channels = values->channels - step.keeps_alpha;
    step.dtype = values->stored;
    step.level = values->level;
    if (step.kind->fit) FL_TRY(step.kind->fit(&step, draft->error));
    if (step.dtype != values->stored) values->stored = values->meant = step.dtype;
    values->channels = step.channels += step.keeps_alpha;
    return fl_add_step(draft, step);
}

static bool needs_premultiplying(const fl_step *step, const fl_values *values) {
    bool is_pillows =
        step->kind == &fl_resize_step || (step->kind == &fl_warp_step && !step->warp.displacement);
    return is_pillows && step->filter != FL_NEAREST && values->meant == FL_U8 &&
           fl_has_alpha(values->meaning, values->channels);
}

static fl_status add_photo_step(fl_draft *draft, fl_step step, fl_values *values) {
    const fl_step_kind *kind = step.kind;
    if (kind->revalue) {
        FL_TRY(kind->revalue(&step, values, draft->error));
        return fl_settle_integers(draft, values);
    }
    if (kind->effect == FL_RECOLOURS) FL_TRY(ready_for_colour(draft, &step, values));
    if (!can_run_on_stored(&step, values)) {
        bool is_half = values->meant == FL_F16 || values->meant == FL_BF16;
        FL_TRY(fl_add_conversion(draft, values, is_half ? FL_F32 : values->meant));
    }
    FL_TRY(fit_fill(&step, values, draft->error));
    if (values->meaning == FL_INDICES && values->meant == FL_U8) step.filter = FL_NEAREST;
    if (!needs_premultiplying(&step, values)) return add_fitted(draft, step, values);
    FL_TRY(add_fitted(draft, (fl_step){.kind = &fl_premultiply_step}, values));
    FL_TRY(add_fitted(draft, step, values));
    return add_fitted(draft, (fl_step){.kind = &fl_unpremultiply_step}, values);
}

static fl_status find_fill(const fl_field *field, fl_step *step, fl_error *error) {
    if (!step->fill.count) return FL_OK;
    bool from_step = field->role == FL_MASK && step->fill.has_mask_value;
    if (!from_step && !field->has_fill)
        return fl_fail(
            error, FL_INVALID,
            "%s shows pixels from outside the mask, and no label for them is known: give the "
            "source a mask_fill, or the Mask a fill, such as the loss's ignore_index",
            step->kind->name);
    step->fill = (fl_fill){.count = 1, .values = {from_step ? step->fill.mask_value : field->fill}};
    if (field->role != FL_MASK) return FL_OK;
    return fl_check_label(step->fill.values[0], field->dtype, "the mask's fill", error);
}

// `codebook` becomes NULL if the mask has to go on as labels.
static fl_status encode_fill(fl_draft *draft, fl_step *step, fl_codebook **codebook,
                             fl_values *values) {
    int code = fl_code_for(*codebook, (int64_t)step->fill.values[0]);
    if (code >= 0) return step->fill.values[0] = code, FL_OK;
    FL_TRY(fl_add_decoding(draft, *codebook, values->channels, FL_I64));
    values->stored = FL_I64;
    *codebook = NULL;
    return FL_OK;
}

static fl_status fit_annotation(const fl_draft *drawn, const fl_field *field,
                                const fl_origin *origin, fl_draft *draft, fl_values *values) {
    fl_codebook own, *codebook = origin->codebook ? (own = *origin->codebook, &own) : NULL;
    if (field->has_dtype) values->meant = field->dtype;
    if (field->role == FL_MAP && fl_is_float(values->meant) && !fl_is_float(values->stored))
        FL_TRY(fl_add_conversion(draft, values, values->meant == FL_F64 ? FL_F64 : FL_F32));
    for (int i = 0; i < drawn->count; i++) {
        fl_step step = drawn->steps[i];
        draft->past_fixed = !step.is_fixed;
        if (step.kind->effect > FL_RESAMPLES) continue;
        if (field->role != FL_MAP) step.filter = FL_NEAREST;
        FL_TRY(find_fill(field, &step, draft->error));
        if (codebook && step.fill.count) FL_TRY(encode_fill(draft, &step, &codebook, values));
        FL_TRY(add_fitted(draft, step, values));
    }
    draft->past_fixed = true;
    return codebook ? fl_add_decoding(draft, codebook, values->channels, values->meant)
                    : fl_add_conversion(draft, values, values->meant);
}

static fl_status fit_photo(const fl_draft *drawn, fl_draft *draft, fl_values *values) {
    for (int i = 0; i < drawn->count; i++) {
        draft->past_fixed = !drawn->steps[i].is_fixed;
        FL_TRY(add_photo_step(draft, drawn->steps[i], values));
    }
    draft->past_fixed = true; // so that a cache keeps bytes, not floats
    return fl_add_conversion(draft, values, values->meant);
}

fl_status fl_fit_steps(const fl_draft *drawn, const fl_field *field, const fl_origin *origin,
                       fl_draft *draft, fl_shape *result) {
    fl_values values = fl_plain_values(origin->shape.dtype, origin->shape.channels, draft->arena);
    if (field->role == FL_PHOTO) values.meaning = origin->meaning;
    FL_TRY(field->role == FL_PHOTO ? fit_photo(drawn, draft, &values)
                                   : fit_annotation(drawn, field, origin, draft, &values));
    *result = (fl_shape){draft->size.width, draft->size.height, values.channels, values.meant};
    return FL_OK;
}
