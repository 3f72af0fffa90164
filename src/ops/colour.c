// Brightness, contrast, saturation, hue, grey and the order of channels.
#include "ops/colour.h"

#include <string.h>

#include "kernels/kernels.h"
#include "steps/copy.h"

fl_status fl_run_by_channel(const fl_step *step, const fl_pass *pass, fl_row_function *function) {
    fl_image from = pass->from, to = pass->to;
    fl_join_rows(&from, &to);
    for (int c = 0; c < to.channels; c++)
        for (int y = 0; y < to.height; y++)
            function(step, c, fl_row(&from, c, y), fl_row(&to, c, y), (size_t)to.width);
    return FL_OK;
}

// A single channel stands for all three.
typedef struct {
    uint8_t *rows[3];
} rgb_rows;

static rgb_rows rgb_at(const fl_image *image, int y) {
    int apart = image->channels >= 3;
    return (rgb_rows){{fl_row(image, 0, y), fl_row(image, apart, y), fl_row(image, 2 * apart, y)}};
}

typedef void rgb_function(const fl_step *step, const uint8_t *const from[3], uint8_t *const to[3],
                          size_t count);

static fl_status run_on_rgb(const fl_step *step, const fl_pass *pass, rgb_function *function) {
    fl_image from = pass->from, to = pass->to;
    fl_join_rows(&from, &to);
    for (int y = 0; y < to.height; y++)
        function(step, (const uint8_t *const *)rgb_at(&from, y).rows, rgb_at(&to, y).rows,
                 (size_t)to.width);
    return FL_OK;
}

static fl_status fit_rgb(fl_step *step, fl_error *error) {
    if (step->channels == 1 || step->channels == 3) return FL_OK;
    return fl_fail(error, FL_INVALID, "%s needs 1 or 3 channels, not %d", step->kind->name,
                   step->channels);
}

static void stretch(const fl_step *step, int channel, const uint8_t *from, uint8_t *to,
                    size_t count) {
    (void)channel;
    fl_kernels->stretch(from, step->colour.base, step->colour.factor, to, count);
}

static void saturate(const fl_step *step, const uint8_t *const from[3], uint8_t *const to[3],
                     size_t count) {
    fl_kernels->saturate(from, step->colour.factor, to, count);
}

static void turn_hue(const fl_step *step, const uint8_t *const from[3], uint8_t *const to[3],
                     size_t count) {
    fl_kernels->turn_hue(from, (int)(step->colour.factor * 255), to, count);
}

static void grey(const fl_step *step, const uint8_t *const from[3], uint8_t *const to[3],
                 size_t count) {
    fl_kernels->grey(from, to[0], count);
    for (int c = 1; c < step->channels; c++) memcpy(to[c], to[0], count);
}

static void reorder(const fl_step *step, const uint8_t *const from[3], uint8_t *const to[3],
                    size_t count) {
    for (int c = 0; c < step->channels; c++) memcpy(to[c], from[step->colour.order[c]], count);
}

static fl_status run_stretch(const fl_step *step, const fl_pass *pass) {
    return fl_run_by_channel(step, pass, stretch);
}
static fl_status run_saturate(const fl_step *step, const fl_pass *pass) {
    return run_on_rgb(step, pass, saturate);
}
static fl_status run_hue(const fl_step *step, const fl_pass *pass) {
    return run_on_rgb(step, pass, turn_hue);
}
static fl_status run_grey(const fl_step *step, const fl_pass *pass) {
    return run_on_rgb(step, pass, grey);
}
static fl_status run_reorder(const fl_step *step, const fl_pass *pass) {
    return run_on_rgb(step, pass, reorder);
}

static fl_status measure_mean_grey(fl_step *step, const fl_image *whole, fl_arena *arena) {
    (void)arena;
    fl_image image = *whole;
    fl_join_rows(&image, &image);
    uint64_t total = 0;
    for (int y = 0; y < image.height; y++)
        total += fl_kernels->sum_of_grey((const uint8_t *const *)rgb_at(&image, y).rows,
                                         (size_t)image.width);
    step->colour.base = (int)((double)total / image.width / image.height + 0.5);
    return FL_OK;
}

enum { BRIGHTNESS, CONTRAST, SATURATION, HUE };

static const fl_step_kind adjustment_steps[] = {
    [BRIGHTNESS] = {"a change of brightness", FL_RECOLOURS, .rowwise = true, .run = run_stretch},
    [CONTRAST] = {"a change of contrast", FL_RECOLOURS, .rowwise = true, .needs = fl_needs_all,
                  .fit = fit_rgb, .measure = measure_mean_grey, .run = run_stretch},
    [SATURATION] = {"a change of saturation", FL_RECOLOURS, .rowwise = true, .fit = fit_rgb,
                    .run = run_saturate},
    [HUE] = {"a change of hue", FL_RECOLOURS, .rowwise = true, .fit = fit_rgb, .run = run_hue},
};

FL_RANDOM_OP(adjust, FL_OP_MAPS_LEVELS | FL_IF(args->factor[0] == args->factor[1], FL_OP_FIXED),
             adjustment, factor[2]) {
    float factor = (float)fl_uniform(rng, args->factor[0], args->factor[1]);
    return fl_add_step(
        draft, (fl_step){&adjustment_steps[(int)args->adjustment], .colour = {.factor = factor}});
}

static fl_status fit_grey(fl_step *step, fl_error *error) {
    FL_TRY(fit_rgb(step, error));
    if (step->colour.greys) step->channels = step->colour.greys, step->keeps_alpha = false;
    return FL_OK;
}

static const fl_step_kind grey_step = {"Grayscale", FL_RECOLOURS, .rowwise = true, .fit = fit_grey,
                                       .run = run_grey};
static const fl_step_kind reorder_step = {"a shuffle of channels", FL_RECOLOURS, .rowwise = true,
                                          .fit = fit_rgb, .run = run_reorder};

// With 0 channels, there are as many as the input has.
FL_OP(grey, FL_OP_NEEDS_8_BITS, channels) {
    return fl_add_step(draft, (fl_step){&grey_step, .colour = {.greys = (int)args->channels}});
}

FL_RANDOM_OP(shuffle_channels, FL_OP_RECOLOURS | FL_OP_NEEDS_8_BITS) {
    int64_t order[3];
    fl_permute(rng, order, 3);
    return fl_add_step(
        draft, (fl_step){&reorder_step,
                         .colour = {.order = {(int)order[0], (int)order[1], (int)order[2]}}});
}
