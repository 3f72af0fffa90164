// Sharpening or softening against a 3x3 smoothing. The image's outermost pixels stay as they are.
#include <string.h>

#include "kernels/kernels.h"
#include "steps/op.h"

static fl_rect needs(const fl_step *step, fl_rect wanted) {
    return fl_grown(wanted, 1, 1, step->in);
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_rect rect = pass->to_rect;
    int left = rect.x - pass->from_rect.x, top = rect.y - pass->from_rect.y;
    int begin = rect.x == 0, end = rect.width - (rect.x + rect.width == step->in.width);
    for (int c = 0; c < pass->to.channels; c++) {
        for (int y = 0; y < rect.height; y++) {
            const uint8_t *from = fl_row(&pass->from, c, top + y) + left;
            uint8_t *to = fl_row(&pass->to, c, y);
            if (rect.y + y == 0 || rect.y + y == step->in.height - 1 || begin >= end) {
                memcpy(to, from, (size_t)rect.width);
                continue;
            }
            to[0] = from[0];
            to[rect.width - 1] = from[rect.width - 1];
            ptrdiff_t stride = pass->from.row_stride;
            const uint8_t *rows[] = {from + begin - stride, from + begin, from + begin + stride};
            fl_kernels->sharpen(rows, step->colour.factor, to + begin, (size_t)(end - begin));
        }
    }
    return FL_OK;
}

static const fl_step_kind sharpness_step = {"a change of sharpness", FL_RECOLOURS, .needs = needs,
                                            .run = run};

FL_OP(sharpness, FL_OP_MAPS_LEVELS, factor) {
    return fl_add_step(draft, (fl_step){&sharpness_step, .colour = {.factor = args->factor}});
}
