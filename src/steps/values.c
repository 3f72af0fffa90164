#include "steps/values.h"

#include <math.h>

#include "kernels/kernels.h"
#include "steps/copy.h"

fl_values fl_plain_values(fl_dtype dtype, int channels, fl_arena *arena) {
    return (fl_values){
        .stored = dtype, .meant = dtype, .channels = channels, .level = 1, .arena = arena};
}

fl_status fl_spell_out(fl_values *values) {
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

const fl_step_kind fl_convert_step = {
    .name = "conversion", .effect = FL_REVALUES, .rowwise = true, .run = run_convert};

fl_status fl_add_conversion(fl_draft *draft, fl_values *values, fl_dtype dtype) {
    if (!values->scale && values->level == 1 && values->stored == dtype) return FL_OK;
    FL_TRY(fl_spell_out(values));
    FL_TRY(fl_add_step(draft, (fl_step){
                                  .kind = &fl_convert_step,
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
