#include "steps/lookup.h"

#include "kernels/kernels.h"
#include "steps/copy.h"

static fl_status fit(fl_step *step, fl_error *error) {
    const fl_image *table = &step->table;
    bool fits = table->width == 256 && fl_is_planar(table) &&
                (table->channels == 1 || table->channels == step->channels);
    if (step->dtype != FL_U8 || !fits)
        return fl_fail(error, FL_INVALID, "a table takes bytes, and has 256 values a channel");
    step->dtype = table->dtype;
    return FL_OK;
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_image from = pass->from, to = pass->to;
    fl_join_rows(&from, &to);
    for (int c = 0; c < to.channels; c++) {
        fl_image in = fl_plane(from, c), out = fl_plane(to, c);
        fl_kernels->map_plane(&in, fl_row(&step->table, step->table.channels > 1 ? c : 0, 0), &out);
    }
    return FL_OK;
}

const fl_step_kind fl_lookup_step = {"a table", FL_ADDS, .rowwise = true, .fit = fit, .run = run};
