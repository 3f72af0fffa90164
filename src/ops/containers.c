// Ops that hold other ops.
#include "ops/op.h"

static fl_status draw_sequence(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    for (int i = 0; i < op->child_count; i++) FL_TRY(fl_draw(&op->children[i], draft));
    return FL_OK;
}

const fl_op_kind fl_op_sequence = {"sequence", .draw = draw_sequence};
