// The elastic warp, in which smooth noise shifts each pixel.
#include "ops/warp.h"

// filter, alpha x, y, sigma x, y
static fl_status draw_elastic(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    const double *args = op->args;
    fl_displacement *field = FL_TAKE(draft->arena, fl_displacement, 1);
    if (!field) return FL_NO_MEMORY;
    *field = (fl_displacement){
        {args[1], args[2]}, {args[3], args[4]}, fl_rng_next(rng), .arena = draft->arena};
    return fl_add_step(draft, (fl_step){&fl_warp_step, .filter = (fl_filter)args[0],
                                        .fill = op->fill, .warp = {.displacement = field}});
}

const fl_op_kind fl_op_elastic = {"elastic", .draw = draw_elastic};
