#include "plan/plan.h"

#include "ops/geometry.h"
#include "ops/values.h"
#include "plan/reduce.h"

fl_size fl_upright_size(const fl_origin *origin) {
    fl_shape shape = origin->shape;
    return origin->orientation < 5 ? (fl_size){shape.width, shape.height}
                                   : (fl_size){shape.height, shape.width};
}

// Whether the step means the same on the stored numbers as on what they stand for.
static bool can_run_on_stored(const fl_step *step, const fl_values *values) {
    if (step->kind->effect == FL_MOVES || !fl_values_pending(values)) return true;
    if (values->scale) return false;
    for (int c = 0; c < step->fill.count; c++) {
        double stored = step->fill.values[c] / values->level;
        if (stored < 0 || stored > fl_dtypes[values->stored].highest + 0.5) return false;
    }
    return values->stored == FL_U8 || step->kind->effect == FL_RECOLOURS;
}

static fl_status check_colour(const fl_step *step, const fl_values *values, fl_error *error) {
    if (values->was_normalised)
        return fl_fail(error, FL_INVALID, "%s must come before Normalize", step->kind->name);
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

static fl_status add_photo_step(fl_draft *draft, fl_step step, fl_values *values) {
    const fl_step_kind *kind = step.kind;
    if (kind->revalue) return kind->revalue(&step, values, draft->error);
    if (kind->effect == FL_RECOLOURS) FL_TRY(check_colour(&step, values, draft->error));
    if (!can_run_on_stored(&step, values)) {
        bool is_half = values->meant == FL_F16 || values->meant == FL_BF16;
        FL_TRY(fl_add_conversion(draft, values, is_half ? FL_F32 : values->meant));
    }
    FL_TRY(fit_fill(&step, values, draft->error));
    step.channels = values->channels;
    step.dtype = values->stored;
    if (kind->fit) FL_TRY(kind->fit(&step, draft->error));
    values->channels = step.channels;
    return fl_add_step(draft, step);
}

static fl_status work_backwards(fl_plan *plan, fl_arena *arena) {
    plan->needed = FL_TAKE(arena, fl_rect, plan->count + 1);
    if (!plan->needed) return FL_NO_MEMORY;
    plan->needed[plan->count] = (fl_rect){0, 0, plan->result.width, plan->result.height};
    for (int i = plan->count - 1; i >= 0; i--) {
        const fl_step *step = &plan->steps[i];
        fl_rect wanted = plan->needed[i + 1];
        plan->needed[i] = step->kind->needs ? step->kind->needs(step, wanted) : wanted;
    }
    return FL_OK;
}

fl_status fl_make_plan(const fl_draft *drawn, const fl_origin *origin, fl_plan *plan) {
    fl_shape shape = origin->shape;
    fl_draft draft = {
        .size = {shape.width, shape.height}, .arena = drawn->arena, .error = drawn->error};
    FL_TRY(fl_add_orientation(&draft, origin->orientation));
    for (int i = 0; i < draft.count; i++)
        draft.steps[i].channels = shape.channels, draft.steps[i].dtype = shape.dtype;

    fl_values values = fl_plain_values(shape.dtype, shape.channels, drawn->arena);
    for (int i = 0; i < drawn->count; i++) FL_TRY(add_photo_step(&draft, drawn->steps[i], &values));
    FL_TRY(fl_add_conversion(&draft, &values, values.meant));

    *plan = (fl_plan){
        .steps = draft.steps,
        .count = draft.count,
        .reduction = origin->reducible ? fl_reduce_source(draft.steps, draft.count) : 1,
        .result = {draft.size.width, draft.size.height, values.channels, values.meant},
    };
    return work_backwards(plan, drawn->arena);
}
