#include "plan/plan.h"

#include "ops/geometry.h"
#include "plan/fit.h"
#include "plan/reduce.h"

fl_size fl_upright_size(const fl_origin *origin) {
    fl_shape shape = origin->shape;
    return origin->orientation < 5 ? (fl_size){shape.width, shape.height}
                                   : (fl_size){shape.height, shape.width};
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

fl_status fl_make_plan(const fl_draft *drawn, const fl_field *field, const fl_origin *origin,
                       fl_plan *plan) {
    fl_shape shape = origin->shape;
    fl_draft draft = {
        .size = {shape.width, shape.height}, .arena = drawn->arena, .error = drawn->error};
    FL_TRY(fl_add_orientation(&draft, origin->orientation));
    for (int i = 0; i < draft.count; i++)
        draft.steps[i].channels = shape.channels, draft.steps[i].dtype = shape.dtype;
    FL_TRY(fl_fit_steps(drawn, field, origin, &draft, &plan->result));
    plan->steps = draft.steps;
    plan->count = draft.count;
    plan->reduction = origin->reducible ? fl_most_reduction(draft.steps, draft.count) : 1;
    return FL_OK;
}

fl_status fl_finish_plan(fl_plan *plan, int reduction, fl_arena *arena) {
    plan->reduction = reduction;
    if (reduction > 1) fl_reduce_source(plan->steps, reduction);
    return work_backwards(plan, arena);
}

fl_status fl_split_plan(const fl_plan *plan, const fl_origin *origin, fl_arena *arena,
                        fl_plan *head, fl_plan *tail) {
    int fixed = 0;
    while (fixed < plan->count && plan->steps[fixed].is_fixed) fixed++;
    *tail =
        (fl_plan){plan->steps + fixed, plan->count - fixed, plan->needed + fixed, 1, plan->result};
    *head = (fl_plan){plan->steps, fixed, NULL, plan->reduction, origin->shape};
    if (fixed) {
        const fl_step *last = &plan->steps[fixed - 1];
        head->result = (fl_shape){last->out.width, last->out.height, last->channels, last->dtype};
    } else if (plan->count) {
        head->result.width = plan->steps[0].in.width; // which allows for the reduction
        head->result.height = plan->steps[0].in.height;
    }
    return work_backwards(head, arena);
}
