// Gaussian blur, with the border reflected.
#include "ops/blur.h"

#include <math.h>
#include <string.h>

#include "ops/geometry.h"
#include "ops/separable.h"

enum { COARSE_TAPS = 32 }; // up to this many, 14-bit weights keep a flat image flat

int fl_gaussian_radius(double sigma, int most) { return (int)fmin(most, floor(3.5 * sigma + 0.5)); }

double *fl_gaussian(double sigma, int radius, fl_arena *arena) {
    double *weights = FL_TAKE(arena, double, 2 * radius + 1), total = 0;
    if (!weights) return NULL;
    for (int k = -radius; k <= radius; k++)
        total += weights[radius + k] = k ? exp(-0.5 * pow(k / sigma, 2)) : 1;
    for (int k = 0; k <= 2 * radius; k++) weights[k] /= total;
    return weights;
}

static fl_status fit(fl_step *step, fl_error *error) {
    (void)error;
    if (step->dtype != FL_U8) return FL_OK;
    step->blur.radius.width = fl_gaussian_radius(step->blur.sigma, step->blur.radius.width);
    step->blur.radius.height = fl_gaussian_radius(step->blur.sigma, step->blur.radius.height);
    return FL_OK;
}

static fl_rect needs(const fl_step *step, fl_rect wanted) {
    return fl_grown(wanted, step->blur.radius.width, step->blur.radius.height, step->in);
}

// For outputs [at, at + count) of a line of `length`. Taps past its ends are folded back in.
static fl_status axis_weights(double sigma, int radius, int length, int at, int count, int origin,
                              fl_arena *arena, fl_weights *weights) {
    const double *bell = fl_gaussian(sigma, radius, arena);
    if (!bell) return FL_NO_MEMORY;
    int all = 2 * radius + 1;
    FL_TRY(fl_take_weights(arena, count, fl_min(all, length), weights));
    fl_taps *taps = &weights->fixed;
    for (int i = 0; i < count; i++) {
        int start = at + i - radius, first = fl_max(start, 0);
        taps->first[i] = first - origin;
        taps->length[i] = fl_min(start + all, length) - first;
        double *own = weights->exact + (size_t)i * taps->stride;
        if (taps->length[i] == all)
            memcpy(own, bell, sizeof *bell * all);
        else
            for (int k = 0; k < all; k++)
                own[fl_border_index(start + k, length, FL_REFLECT) - first] += bell[k];
    }
    fl_fix_weights(weights, all > COARSE_TAPS);
    return FL_OK;
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_rect from = pass->from_rect, to = pass->to_rect;
    fl_size radius = step->blur.radius;
    fl_weights across, down;
    FL_TRY(axis_weights(step->blur.sigma, radius.width, step->in.width, to.x, to.width, from.x,
                        pass->scratch, &across));
    FL_TRY(axis_weights(step->blur.sigma, radius.height, step->in.height, to.y, to.height, from.y,
                        pass->scratch, &down));
    return fl_run_separable(&(fl_separable){radius.width ? &across : NULL, &down, false}, pass);
}

static const fl_step_kind blur_step = {"GaussianBlur", FL_FILTERS, .needs = needs, .fit = fit,
                                       .run = run};

FL_RANDOM_OP(blur, FL_OP_RECOLOURS | FL_IF(args->sigma[0] == args->sigma[1], FL_OP_FIXED), width,
             height, sigma[2]) {
    fl_size radius = {(int)args->width / 2, (int)args->height / 2};
    return fl_add_step(
        draft,
        (fl_step){&blur_step, .blur = {fl_uniform(rng, args->sigma[0], args->sigma[1]), radius}});
}
