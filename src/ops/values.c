#include "ops/values.h"

#include <math.h>

#include "kernels/kernels.h"
#include "ops/copy.h"
#include "ops/op.h"

fl_values fl_plain_values(fl_dtype dtype, int channels, fl_arena *arena) {
    return (fl_values){
        .stored = dtype, .meant = dtype, .channels = channels, .level = 1, .arena = arena};
}

static fl_status spell_out(fl_values *values) {
    if (values->scale) return FL_OK;
    values->scale = FL_TAKE(values->arena, double, 2 * values->channels);
    if (!values->scale) return FL_NO_MEMORY;
    values->bias = values->scale + values->channels;
    for (int c = 0; c < values->channels; c++)
        values->scale[c] = values->level, values->bias[c] = 0;
    return FL_OK;
}

static void convert_row(const uint8_t *from, fl_dtype from_type, uint8_t *to, fl_dtype to_type,
                        double scale, double bias, size_t count, bool cold) {
    bool is_short = from_type == FL_U8 || from_type == FL_U16 || from_type == FL_I16;
    if (is_short && to_type >= FL_F16 && to_type <= FL_F32)
        return fl_kernels->to_float(from, from_type, to, to_type, (float)scale, (float)bias, count,
                                    cold);
    if (from_type == FL_U8 && to_type == FL_I64 && scale == 1 && bias == 0)
        return fl_kernels->to_int64(from, (int64_t *)to, count, cold);
    enum { CHUNK = 512 };
    double chunk[CHUNK];
    for (size_t at = 0; at < count; at += CHUNK) {
        size_t some = count - at < CHUNK ? count - at : CHUNK;
        fl_read_doubles(from + at * fl_dtype_size(from_type), from_type, chunk, some);
        for (size_t i = 0; i < some; i++) chunk[i] = chunk[i] * scale + bias;
        fl_write_doubles(chunk, to + at * fl_dtype_size(to_type), to_type, some);
    }
}

static fl_status run_convert(const fl_step *step, const fl_pass *pass) {
    fl_image from = pass->from, to = pass->to;
    fl_join_rows(&from, &to);
    for (int c = 0; c < to.channels; c++)
        for (int y = 0; y < to.height; y++)
            convert_row(fl_row(&from, c, y), from.dtype, fl_row(&to, c, y), to.dtype,
                        step->convert.scale[c], step->convert.bias[c], (size_t)to.width, to.cold);
    return FL_OK;
}

static const fl_step_kind convert_step = {
    .name = "conversion", .effect = FL_REVALUES, .rowwise = true, .run = run_convert};

fl_status fl_add_conversion(fl_draft *draft, fl_values *values, fl_dtype dtype) {
    if (!values->scale && values->level == 1 && values->stored == dtype) return FL_OK;
    FL_TRY(spell_out(values));
    FL_TRY(fl_add_step(draft, (fl_step){
                                  .kind = &convert_step,
                                  .channels = values->channels,
                                  .dtype = dtype,
                                  .convert = {values->scale, values->bias},
                              }));
    values->byte_level = (values->stored == FL_U8 ? 1 : values->byte_level) * values->level;
    values->stored = dtype;
    values->level = 1;
    values->scale = values->bias = NULL;
    return FL_OK;
}

fl_status fl_settle_integers(fl_draft *draft, fl_values *values) {
    bool is_exact = values->stored == FL_U8 && !values->scale &&
                    values->level == rint(values->level) &&
                    255 * values->level <= fl_dtypes[values->meant].highest;
    if (fl_is_float(values->meant) || is_exact) return FL_OK;
    values->was_normalised &= values->meant != FL_U8;
    return fl_add_conversion(draft, values, values->meant);
}

fl_status fl_add_return_to_bytes(fl_draft *draft, fl_values *values) {
    double level = values->level * values->byte_level;
    values->level = 1 / values->byte_level;
    FL_TRY(fl_add_conversion(draft, values, FL_U8));
    values->level = level;
    return FL_OK;
}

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

// dtype, rescale
static fl_status to_dtype(const fl_step *step, fl_values *values, fl_error *error) {
    (void)error;
    change_dtype(values, (fl_dtype)step->given.args[0], step->given.args[1]);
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

// n means, n deviations
static fl_status normalize(const fl_step *step, fl_values *values, fl_error *error) {
    int count = step->given.count / 2;
    const double *mean = step->given.args, *deviation = mean + count;
    if (count != 1 && count != values->channels)
        return fl_fail(error, FL_INVALID, "Normalize has %d values for an image of %d channel%s",
                       count, values->channels, values->channels == 1 ? "" : "s");
    FL_TRY(to_tensor(step, values, error));
    bool in_unit_range = !values->scale && values->level < 1;
    double white = 1 / values->level;
    FL_TRY(spell_out(values));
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

const fl_op_kind fl_op_to_dtype = {"to_dtype", .step = &to_dtype_step};
const fl_op_kind fl_op_to_tensor = {"to_tensor", .step = &to_tensor_step};
const fl_op_kind fl_op_normalize = {"normalize", .step = &normalize_step};
