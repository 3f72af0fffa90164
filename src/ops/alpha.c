#include "ops/alpha.h"

#include <string.h>

static fl_status run(const fl_step *step, const fl_pass *pass) {
    int last = pass->to.channels - 1, width = pass->to.width;
    for (int y = 0; y < pass->to.height; y++) {
        const uint8_t *alpha = fl_row(&pass->from, last, y);
        memcpy(fl_row(&pass->to, last, y), alpha, (size_t)width);
        for (int c = 0; c < last; c++) {
            const uint8_t *restrict from = fl_row(&pass->from, c, y);
            uint8_t *restrict to = fl_row(&pass->to, c, y);
            if (step->kind == &fl_premultiply_step)
                for (int x = 0; x < width; x++) to[x] = fl_over_255(from[x] * alpha[x]);
            else // in floats, which vectorise, and are exact enough for the whole part
                for (int x = 0; x < width; x++)
                    to[x] =
                        (uint8_t)fl_min((int)(255.0f * from[x] / (alpha[x] ? alpha[x] : 255)), 255);
        }
    }
    return FL_OK;
}

const fl_step_kind fl_premultiply_step = {"alpha", FL_REVALUES, .rowwise = true, .run = run};
const fl_step_kind fl_unpremultiply_step = {"alpha", FL_REVALUES, .rowwise = true, .run = run};
