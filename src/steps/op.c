#include "steps/op.h"

fl_status fl_draw(const fl_op *op, fl_draft *draft) {
    // A container's choice does not depend on the image, so every stage finds the same path.
    bool is_skipped = draft->stages_to_skip && !op->child_count && !op->python_step;
    if (draft->paused_at || is_skipped) return FL_OK;
    draft->past_fixed |= op->draws;
    if (op->kind->step)
        return fl_add_step(draft, (fl_step){op->kind->step, .given = {op->args, op->arg_count}});
    fl_rng rng = {fl_key(draft->key, (uint64_t)op->number)};
    return op->kind->draw(op, &rng, draft);
}
