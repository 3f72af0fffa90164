// The elastic warp, in which smooth noise shifts each pixel.
#include "ops/warp.h"

// Each pair is for x, then y.
FL_RANDOM_OP(elastic, FL_OP_WARPS, filter, alpha[2], sigma[2]) {
    fl_displacement *field = FL_TAKE(draft->arena, fl_displacement, 1);
    if (!field) return FL_NO_MEMORY;
    *field = (fl_displacement){{args->alpha[0], args->alpha[1]},
                               {args->sigma[0], args->sigma[1]},
                               fl_rng_next(rng),
                               .arena = draft->arena};
    return fl_add_step(draft, (fl_step){&fl_warp_step, .filter = (fl_filter)args->filter,
                                        .fill = op->fill, .warp = {.displacement = field}});
}
