// Ops that hold other ops, or Python.
#include "steps/op.h"

static fl_status draw_in_order(const fl_op *op, fl_draft *draft) {
    for (int i = 0; i < op->child_count; i++) FL_TRY(fl_draw(&op->children[i], draft));
    return FL_OK;
}

FL_OP(sequence, FL_OP_CONTAINER) { return draw_in_order(op, draft); }

FL_RANDOM_OP(maybe, FL_OP_CONTAINER | FL_IF(args->p <= 0 || args->p >= 1, FL_OP_FIXED), p) {
    return fl_uniform(rng, 0, 1) < args->p ? draw_in_order(op, draft) : FL_OK;
}

// The running totals of the children's probabilities end at 1.
FL_RANDOM_OP(choice, FL_OP_CONTAINER | FL_IF(op->arg_count != op->child_count, FL_OP_MISCOUNTED),
             totals[]) {
    double drawn = fl_uniform(rng, 0, 1);
    int chosen = 0;
    while (chosen + 1 < op->child_count && drawn >= args->totals[chosen]) chosen++;
    return fl_draw(&op->children[chosen], draft);
}

FL_RANDOM_OP(shuffled, FL_OP_CONTAINER | FL_IF(op->child_count < 2, FL_OP_FIXED)) {
    int64_t *order = FL_TAKE(draft->arena, int64_t, op->child_count);
    if (!order) return FL_NO_MEMORY;
    fl_permute(rng, order, op->child_count);
    for (int i = 0; i < op->child_count; i++) FL_TRY(fl_draw(&op->children[order[i]], draft));
    return FL_OK;
}

FL_OP(views, FL_OP_CONTAINER | FL_OP_RANDOM | FL_IF(!op->child_count, FL_OP_MISCOUNTED)) {
    FL_TRY(fl_draw(&op->children[draft->view], draft));
    draft->key = fl_key(draft->key, (uint64_t)draft->view); // the steps after it draw for each view
    return FL_OK;
}

FL_OP(python, FL_OP_RANDOM) {
    if (draft->stages_to_skip)
        draft->stages_to_skip--;
    else if (draft->recorded_count)
        return draft->recorded_count--, fl_draw(draft->recorded++, draft);
    else
        draft->paused_at = op->python_step;
    return FL_OK;
}

// Python draws these for a whole batch, and engine/mix.c does the work.
static fl_status refuse_sample(fl_draft *draft) {
    return fl_fail(draft->error, FL_INVALID, "MixUp and CutMix work on batches");
}

FL_OP(mixup, FL_OP_RANDOM, alpha, classes) { return refuse_sample(draft); }
FL_OP(cutmix, FL_OP_RANDOM, alpha, classes) { return refuse_sample(draft); }
