// Grayscale.
#include <string.h>

#include "kernels/kernels.h"
#include "ops/copy.h"
#include "ops/op.h"

// output channels
static fl_status fit(fl_step *step, fl_error *error) {
    if (step->channels != 1 && step->channels != 3)
        return fl_fail(error, FL_INVALID, "Grayscale needs 1 or 3 channels, not %d",
                       step->channels);
    step->channels = (int)step->given.args[0];
    return FL_OK;
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    (void)step;
    fl_image from = pass->from, to = pass->to;
    if (from.channels == 1) from.plane_stride = 0;
    fl_join_rows(&from, &to);
    for (int y = 0; y < to.height; y++) {
        const uint8_t *rows[] = {fl_row(&from, 0, y), fl_row(&from, 1, y), fl_row(&from, 2, y)};
        fl_kernels->grey(rows, fl_row(&to, 0, y), (size_t)to.width);
        for (int channel = 1; channel < to.channels; channel++)
            memcpy(fl_row(&to, channel, y), fl_row(&to, 0, y), (size_t)to.width);
    }
    return FL_OK;
}

static const fl_step_kind grey_step = {
    .name = "Grayscale", .effect = FL_RECOLOURS, .rowwise = true, .fit = fit, .run = run};

const fl_op_kind fl_op_grey = {"grey", .step = &grey_step};
