// ToDtype, ToTensor and Normalize, which only change what the stored numbers mean.
#include <math.h>

#include "steps/op.h"
#include "steps/values.h"

static void change_dtype(fl_values *values, fl_dtype dtype, bool rescale) {
    double factor = rescale ? fl_white(dtype) / fl_white(values->meant) : 1;
    values->meant = dtype;
    values->level *= factor;
    if (fabs(values->level - 1) < 1e-12) values->level = 1; // there and back again
    for (int c = 0; values->scale && c < values->channels; c++) {
        values->scale[c] *= factor;
        values->bias[c] *= factor;
    }
}

static fl_status to_dtype(const fl_step *step, fl_values *values, fl_error *error) {
    (void)error;
    change_dtype(values, step->to_dtype.dtype, step->to_dtype.rescales);
    return FL_OK;
}

static fl_status to_tensor(const fl_step *step, fl_values *values, fl_error *error) {
    if (fl_is_float(values->meant)) return FL_OK;
    if (values->meant == FL_I32 || values->meant == FL_I64) // which no picture fills
        return fl_fail(error, FL_INVALID,
                       "%s cannot tell what white is in %s: put ToDtype('float32') before it, "
                       "to work on the raw values",
                       step->kind->name, fl_dtypes[values->meant].name);
    change_dtype(values, FL_F32, true);
    return FL_OK;
}

static fl_status normalize(const fl_step *step, fl_values *values, fl_error *error) {
    int count = step->normalize.count;
    const double *mean = step->normalize.mean, *deviation = step->normalize.deviation;
    if (count != 1 && count != values->channels)
        return fl_fail(error, FL_INVALID, "Normalize has %d values for an image of %d channel%s",
                       count, values->channels, values->channels == 1 ? "" : "s");
    FL_TRY(to_tensor(step, values, error));
    bool in_unit_range = !values->scale && values->level < 1;
    double white = 1 / values->level;
    FL_TRY(fl_spell_out(values));
    for (int c = 0; c < values->channels; c++) {
        int own = count == 1 ? 0 : c;
        if (in_unit_range && (mean[own] > 1 || deviation[own] > 1))
            return fl_fail(error, FL_INVALID,
                           "Normalize got mean %g and std %g, which are on the 0..%.0f scale, but "
                           "it scales pixels to 0..1 first: divide mean and std by %.0f, or put "
                           "ToDtype('float32') before it",
                           mean[own], deviation[own], white, white);
        values->scale[c] /= deviation[own];
        values->bias[c] = (values->bias[c] - mean[own]) / deviation[own];
    }
    values->was_normalised = true;
    return FL_OK;
}

static const fl_step_kind to_dtype_step = {"ToDtype", FL_REVALUES, .revalue = to_dtype};
static const fl_step_kind to_tensor_step = {"ToTensor", FL_REVALUES, .revalue = to_tensor};
static const fl_step_kind normalize_step = {"Normalize", FL_REVALUES, .revalue = normalize};

FL_OP(to_dtype, FL_OP_CHANGES_MEANING, dtype, rescales) {
    return fl_add_step(
        draft, (fl_step){&to_dtype_step, .to_dtype = {(fl_dtype)args->dtype, args->rescales}});
}

FL_OP(to_tensor, FL_OP_CHANGES_MEANING) {
    return fl_add_step(draft, (fl_step){.kind = &to_tensor_step});
}

FL_OP(normalize, FL_OP_CHANGES_MEANING | FL_IF(op->arg_count % 2, FL_OP_MISCOUNTED),
      means_then_deviations[]) {
    int count = op->arg_count / 2;
    const double *means = args->means_then_deviations;
    return fl_add_step(draft,
                       (fl_step){&normalize_step, .normalize = {means, means + count, count}});
}
