#include "ops/taps.h"

#include <math.h>
#include <string.h>

static const double SUPPORT[] = {[FL_BILINEAR] = 1, [FL_BICUBIC] = 2, [FL_LANCZOS] = 3};

static inline double filter_at(fl_filter filter, double x) {
    x = fabs(x);
    if (x >= SUPPORT[filter]) return 0;
    if (filter == FL_BILINEAR) return 1 - x;
    if (filter == FL_BICUBIC) // Catmull-Rom
        return x < 1 ? 1 + x * x * (1.5 * x - 2.5) : 2 + x * (x * (2.5 - 0.5 * x) - 4);
    return x == 0 ? 1 : 3 * sin(M_PI * x) * sin(M_PI * x / 3) / (M_PI * M_PI * x * x);
}

// What every output along an axis has in common.
typedef struct {
    double step;    // inputs an output
    double stretch; // a shrink widens the filter, which is what antialiases it
    double support;
} spacing;

static spacing spacing_of(const fl_axis *axis) {
    double step = axis->span.length / axis->out, stretch = step > 1 ? step : 1;
    return (spacing){step, stretch, SUPPORT[axis->filter] * stretch};
}

// Pillow finds the nearest input by repeated addition, and the rounding of that settles ties.
static double nearest_position(double step, int output) {
    double position = step * 0.5;
    for (int i = 0; i < output; i++) position += step;
    return position;
}

typedef struct {
    int first, end;
} reach;

static inline reach reach_of(const fl_axis *axis, double centre, double support) {
    if (axis->filter == FL_NEAREST) {
        int index = fl_min((int)centre, axis->in - 1);
        return (reach){index, index + 1};
    }
    return (reach){fl_max((int)(centre - support + 0.5), 0),
                   fl_min((int)(centre + support + 0.5), axis->in)};
}

static double centre_of(const fl_axis *axis, double step, int output) {
    if (axis->filter == FL_NEAREST) return nearest_position(step, output);
    return axis->span.start + (output + 0.5) * step;
}

void fl_axis_range(const fl_axis *axis, int at, int count, int *start, int *covered) {
    spacing space = spacing_of(axis);
    *start = reach_of(axis, centre_of(axis, space.step, at), space.support).first;
    *covered =
        reach_of(axis, centre_of(axis, space.step, at + count - 1), space.support).end - *start;
}

fl_status fl_take_weights(fl_arena *arena, int count, int most_taps, fl_weights *weights) {
    int stride = most_taps + most_taps % 2;
    size_t all = (size_t)count * stride;
    fl_taps taps = {count,
                    stride,
                    0,
                    FL_TAKE(arena, int32_t, count),
                    FL_TAKE(arena, int32_t, count),
                    FL_TAKE(arena, int16_t, all),
                    FL_TAKE(arena, int16_t, all)};
    *weights = (fl_weights){taps, FL_TAKE(arena, double, all)};
    if (!taps.first || !taps.length || !taps.weights || !taps.low || !weights->exact)
        return FL_NO_MEMORY;
    memset(weights->exact, 0, sizeof(double) * all);
    return FL_OK;
}

void fl_fix_weights(fl_weights *weights, bool fine) {
    fl_taps *taps = &weights->fixed;
    const double *exact = weights->exact;
    int16_t *restrict high = taps->weights, *restrict low = taps->low;
    for (size_t i = 0, all = (size_t)taps->count * taps->stride; i < all; i++) {
        int fixed = (int)(exact[i] * (1 << (FL_WEIGHT_BITS + 8)) + copysign(0.5, exact[i]));
        high[i] = (int16_t)((fixed + 0x80) >> 8);
        low[i] = (int16_t)(fixed - high[i] * 256); // of either sign, so that long sums stay small
    }
    for (int i = 0; i < taps->count; i++) taps->longest = fl_max(taps->longest, taps->length[i]);
    if (!fine) taps->low = NULL;
}

// Fills `weights`, and narrows `inputs` to those whose weight is not zero.
static inline reach weigh(const fl_axis *axis, reach inputs, double centre, double per_stretch,
                          double *weights) {
    if (axis->filter == FL_NEAREST) return weights[0] = 1, inputs;
    double total = 0, low = axis->span.start, high = low + axis->span.length;
    int length = 0, end = inputs.end;
    for (int i = inputs.first; i < end; i++) {
        // After a reduced decode the span may end inside a pixel, which counts for that part.
        double from = i > low ? i : low, to = i + 1 < high ? i + 1 : high;
        double weight =
            (to - from) * filter_at(axis->filter, ((from + to) / 2 - centre) * per_stretch);
        if (weight == 0 && length == 0 && i + 1 < end) {
            inputs.first++;
            continue;
        }
        total += weights[length++] = weight;
    }
    while (length > 1 && weights[length - 1] == 0) length--;
    double share = 1 / total;
    for (int k = 0; k < length; k++) weights[k] *= share;
    return (reach){inputs.first, inputs.first + length};
}

static fl_status exact_weights(const fl_axis *axis, int at, int count, int origin, fl_arena *arena,
                               fl_weights *weights) {
    spacing space = spacing_of(axis);
    int most = (int)fmin(fmax(ceil(2 * space.support + 1e-9), 1), axis->in);
    FL_TRY(fl_take_weights(arena, count, most, weights));
    fl_taps *taps = &weights->fixed;

    double centre = centre_of(axis, space.step, at), per_stretch = 1 / space.stretch;
    for (int i = 0; i < count; i++) {
        reach inputs = reach_of(axis, centre, space.support);
        inputs =
            weigh(axis, inputs, centre, per_stretch, weights->exact + (size_t)i * taps->stride);
        taps->first[i] = inputs.first - origin;
        taps->length[i] = inputs.end - inputs.first;
        centre = axis->filter == FL_NEAREST ? centre + space.step
                                            : centre_of(axis, space.step, at + i + 1);
    }
    return FL_OK;
}

// Rounds the weights of a whole axis as torch does, and keeps those for [at, at + count).
static void round_as_torch(fl_weights *weights, int at, int count) {
    fl_taps *taps = &weights->fixed;
    double largest = 0, unit = 1;
    for (size_t i = 0; i < (size_t)taps->count * taps->stride; i++)
        largest = weights->exact[i] > largest ? weights->exact[i] : largest;
    while (unit < 1 << 22 && (int)(0.5 + largest * 2 * unit) < 1 << 15) unit *= 2;
    taps->count = count, taps->first += at, taps->length += at;
    double *exact = weights->exact += (size_t)at * taps->stride, share = 1 / unit;
    for (size_t i = 0; i < (size_t)count * taps->stride; i++)
        exact[i] = (int)(exact[i] * unit + copysign(0.5, exact[i])) * share;
}

fl_status fl_axis_weights(const fl_axis *axis, int at, int count, int origin, fl_arena *arena,
                          fl_weights *weights) {
    bool is_whole = axis->is_torchs;
    FL_TRY(exact_weights(axis, is_whole ? 0 : at, is_whole ? axis->out : count, origin, arena,
                         weights));
    if (is_whole) round_as_torch(weights, at, count);
    fl_fix_weights(weights, axis->filter != FL_NEAREST);
    return FL_OK;
}
