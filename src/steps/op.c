#include "steps/op.h"

#include <string.h>

fl_status fl_check_op(fl_op *op, fl_error *error) {
    const fl_op_kind *kind = op->kind;
    bool has_list = strstr(kind->arg_names, "[]");
    bool fits = has_list ? op->arg_count > kind->arg_count : op->arg_count == kind->arg_count;
    op->traits = fits ? kind->traits(op) : FL_OP_MISCOUNTED;
    if (op->traits & FL_OP_MISCOUNTED || (op->child_count && !(op->traits & FL_OP_CONTAINER)))
        return fl_fail(error, FL_INVALID, "the op %s(%s) cannot take %d argument%s and %d child%s",
                       kind->name, kind->arg_names, op->arg_count, op->arg_count == 1 ? "" : "s",
                       op->child_count, op->child_count == 1 ? "" : "ren");
    if (kind->draw && !(op->traits & FL_OP_FIXED)) op->traits |= FL_OP_RANDOM;
    return FL_OK;
}

fl_status fl_draw(const fl_op *op, fl_draft *draft) {
    // A container's choice does not depend on the image, so every stage finds the same path.
    bool is_skipped = draft->stages_to_skip && !op->child_count && !op->python_step;
    if (draft->paused_at || draft->is_finished || is_skipped) return FL_OK;
    if (op->traits & FL_OP_RANDOM) draft->past_fixed = true;
    if (op->kind->add) return op->kind->add(op, draft);
    return op->kind->draw(op, draft, &(fl_rng){fl_key(draft->key, (uint64_t)op->number)});
}
