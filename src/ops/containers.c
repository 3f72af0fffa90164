// Ops that hold other ops, or Python.
#include "steps/op.h"

static fl_status draw_sequence(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    for (int i = 0; i < op->child_count; i++) FL_TRY(fl_draw(&op->children[i], draft));
    return FL_OK;
}

// probability
static fl_status draw_maybe(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    return fl_uniform(rng, 0, 1) < op->args[0] ? draw_sequence(op, rng, draft) : FL_OK;
}

// the running total of the children's probabilities, which ends at 1
static fl_status draw_choice(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    double drawn = fl_uniform(rng, 0, 1);
    int chosen = 0;
    while (chosen + 1 < op->child_count && drawn >= op->args[chosen]) chosen++;
    return fl_draw(&op->children[chosen], draft);
}

static fl_status draw_shuffled(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    int64_t *order = FL_TAKE(draft->arena, int64_t, op->child_count);
    if (!order) return FL_NO_MEMORY;
    fl_permute(rng, order, op->child_count);
    for (int i = 0; i < op->child_count; i++) FL_TRY(fl_draw(&op->children[order[i]], draft));
    return FL_OK;
}

static fl_status draw_views(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    FL_TRY(fl_draw(&op->children[draft->view], draft));
    draft->key = fl_key(draft->key, (uint64_t)draft->view); // the steps after it draw for each view
    return FL_OK;
}

static fl_status draw_python(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    if (draft->stages_to_skip)
        draft->stages_to_skip--;
    else
        draft->paused_at = op->python_step;
    return FL_OK;
}

const fl_op_kind fl_op_python = {"python", .draw = draw_python};
const fl_op_kind fl_op_maybe = {"maybe", .draw = draw_maybe};
const fl_op_kind fl_op_choice = {"choice", .draw = draw_choice};
const fl_op_kind fl_op_shuffled = {"shuffled", .draw = draw_shuffled};
const fl_op_kind fl_op_sequence = {"sequence", .draw = draw_sequence};
const fl_op_kind fl_op_views = {"views", .draw = draw_views};
