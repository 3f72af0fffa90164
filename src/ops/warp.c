#include "ops/warp.h"

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "ops/locate.h"

enum { LONGEST_SIDE = (1 << 22) - 1 }; // leaves positions 8 bits of fraction

static int taps_of(fl_filter filter) {
    return filter == FL_NEAREST ? 1 : filter == FL_BILINEAR ? 2 : 4;
}

static void axis_range(const double row[3], fl_rect wanted, int length, int *start, int *count) {
    double middle = row[0] * (wanted.x + wanted.width / 2.0) +
                    row[1] * (wanted.y + wanted.height / 2.0) + row[2];
    double reach = (fabs(row[0]) * wanted.width + fabs(row[1]) * wanted.height) / 2;
    reach += 3 + (wanted.x + wanted.width + wanted.y + wanted.height) / 65536.0; // taps, and drift
    *start = (int)fmin(fmax(middle - reach, 0), length - 1);
    *count = (int)fmin(fmax(middle + reach, *start), length - 1) + 1 - *start;
}

static fl_rect needs(const fl_step *step, fl_rect wanted) {
    const double *matrix = step->warp.matrix;
    fl_rect needed = fl_whole(step->in);
    if (step->warp.displacement || matrix[6] || matrix[7]) return needed;
    axis_range(matrix, wanted, step->in.width, &needed.x, &needed.width);
    axis_range(matrix + 3, wanted, step->in.height, &needed.y, &needed.height);
    return needed;
}

static fl_status fit(fl_step *step, fl_error *error) {
    if (fl_max(step->in.width, step->in.height) <= LONGEST_SIDE) return FL_OK;
    return fl_fail(error, FL_INVALID, "a warp takes sides of up to %d pixels", LONGEST_SIDE);
}

// Channels `first` to `first + 2`, the last repeated if there are fewer.
static void pack_channels(const fl_image *from, int first, uint32_t *pixels, int stride) {
    enum { BORDER = FL_TEXTURE_BORDER };
    for (int y = -BORDER; y < from->height + BORDER; y++, pixels += stride) {
        const uint8_t *rows[3];
        for (int c = 0; c < 3; c++)
            rows[c] = fl_row(from, fl_min(first + c, from->channels - 1),
                             fl_clamp(y, 0, from->height - 1));
        uint32_t *row = pixels + BORDER;
        fl_kernels->pack(rows, row, (size_t)from->width);
        for (int x = 0; x < BORDER; x++)
            row[-1 - x] = row[0], row[from->width + x] = row[from->width - 1];
    }
}

static uint32_t pack_fill(const fl_step *step, int first) {
    uint8_t bytes[4] = {0};
    for (int c = 0; c < 3 && first + c < step->channels; c++) {
        double value = fl_fill_of(&step->fill, first + c);
        fl_write_doubles(&value, bytes + c, FL_U8, 1);
    }
    uint32_t fill;
    memcpy(&fill, bytes, sizeof fill);
    return fill;
}

static fl_status run_on_bytes(const fl_step *step, const fl_pass *pass, fl_locator *locator) {
    const fl_image *from = &pass->from, *to = &pass->to;
    int stride = from->width + 2 * FL_TEXTURE_BORDER;
    uint32_t *pixels =
        FL_TAKE(pass->scratch, uint32_t, (size_t)stride *(from->height + 2 * FL_TEXTURE_BORDER));
    uint32_t *found = FL_TAKE(pass->scratch, uint32_t, to->width);
    uint8_t *unwanted = fl_arena_take(pass->scratch, 2 * (size_t)to->width);
    if (!pixels || !found || !unwanted) return FL_NO_MEMORY;
    for (int first = 0; first < to->channels; first += 3) {
        pack_channels(from, first, pixels, stride);
        fl_texture texture = {pixels,
                              stride,
                              pass->from_rect,
                              step->in,
                              pack_fill(step, first),
                              locator->fraction_bits,
                              taps_of(step->filter),
                              step->warp.displacement};
        for (int y = 0; y < to->height; y++) {
            locator->locate(locator, pass->to_rect.y + y);
            fl_kernels->sample(&texture, locator->xs, locator->ys, found, (size_t)to->width);
            uint8_t *rows[3];
            for (int c = 0; c < 3; c++)
                rows[c] = first + c < to->channels ? fl_row(to, first + c, y)
                                                   : unwanted + (c - 1) * to->width;
            fl_kernels->split((uint8_t *)found, 4, rows, (size_t)to->width);
        }
    }
    return FL_OK;
}

// The inputs along one axis that a position takes, and their weights.
typedef struct {
    int index[4];
    double weight[4];
} axis_taps;

static inline axis_taps taps_at(int32_t position, int bits, int taps, int origin, int length) {
    if (taps == 1) return (axis_taps){{fl_clamp((position >> bits) - origin, 0, length - 1)}, {1}};
    position -= 1 << (bits - 1);
    double t = (double)(position & ((1 << bits) - 1)) / (1 << bits), s = 1 - t;
    axis_taps found = {.weight = {s, t}};
    if (taps == 4)
        found = (axis_taps){.weight = {-t * s * s, s + t * s * s, t + t * t * s, -t * t * s}};
    for (int k = 0; k < taps; k++)
        found.index[k] = fl_clamp((position >> bits) - origin - taps / 2 + 1 + k, 0, length - 1);
    return found;
}

static inline void sample_doubles(const fl_step *step, fl_rect part, const double *plane, int taps,
                                  const fl_locator *at, double fill, double *to) {
    int bits = at->fraction_bits;
    for (int x = 0; x < at->rect.width; x++) {
        to[x] = fill;
        if ((uint32_t)at->xs[x] >> bits >= (uint32_t)step->in.width ||
            (uint32_t)at->ys[x] >> bits >= (uint32_t)step->in.height)
            continue;
        axis_taps across = taps_at(at->xs[x], bits, taps, part.x, part.width);
        axis_taps down = taps_at(at->ys[x], bits, taps, part.y, part.height);
        double sum = 0;
        for (int j = 0; j < taps; j++) {
            for (int i = 0; i < taps; i++) {
                double weight = down.weight[j] * across.weight[i]; // 0 must not spread a NaN
                if (weight)
                    sum += weight * plane[(size_t)down.index[j] * part.width + across.index[i]];
            }
        }
        to[x] = sum;
    }
}

static fl_status run_on_doubles(const fl_step *step, const fl_pass *pass, fl_locator *locator) {
    const fl_image *from = &pass->from, *to = &pass->to;
    double *plane = FL_TAKE(pass->scratch, double, (size_t)from->width * from->height);
    double *row = FL_TAKE(pass->scratch, double, to->width);
    if (!plane || !row) return FL_NO_MEMORY;
    for (int c = 0; c < to->channels; c++) {
        for (int y = 0; y < from->height; y++)
            fl_read_doubles(fl_row(from, c, y), from->dtype, plane + (size_t)y * from->width,
                            (size_t)from->width);
        double fill = fl_fill_of(&step->fill, c);
        for (int y = 0; y < to->height; y++) {
            locator->locate(locator, pass->to_rect.y + y);
            if (step->filter == FL_BILINEAR) // worth a loop of its own
                sample_doubles(step, pass->from_rect, plane, 2, locator, fill, row);
            else
                sample_doubles(step, pass->from_rect, plane, taps_of(step->filter), locator, fill,
                               row);
            fl_write_doubles(row, fl_row(to, c, y), to->dtype, (size_t)to->width);
        }
    }
    return FL_OK;
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_locator locator;
    FL_TRY(fl_start_locator(step, pass->to_rect, pass->scratch, &locator));
    return (step->dtype == FL_U8 ? run_on_bytes : run_on_doubles)(step, pass, &locator);
}

static fl_point move(const fl_step *step, fl_point point) {
    if (step->warp.displacement)
        return fl_undo_displacement(step->warp.displacement, step->in, point);
    // Solves the matrix's two equations for the output position that looks at the point.
    const double *m = step->warp.matrix;
    double a = m[0] - m[6] * point.x, b = m[1] - m[7] * point.x, x = point.x - m[2];
    double c = m[3] - m[6] * point.y, d = m[4] - m[7] * point.y, y = point.y - m[5];
    return (fl_point){(x * d - b * y) / (a * d - b * c), (a * y - x * c) / (a * d - b * c)};
}

static fl_status prepare_move(const fl_step *step, fl_arena *scratch) {
    fl_displacement *field = step->warp.displacement;
    return field ? fl_make_displacement(field, step->in, scratch) : FL_OK;
}

const fl_step_kind fl_warp_step = {.name = "a warp",
                                   .effect = FL_RESAMPLES,
                                   .needs = needs,
                                   .move = move,
                                   .prepare_move = prepare_move,
                                   .clamps_boxes = true,
                                   .fit = fit,
                                   .run = run};

fl_status fl_add_warp(fl_draft *draft, const double matrix[8], fl_size out, fl_point box_shift,
                      fl_filter filter, fl_fill fill) {
    fl_step step = {&fl_warp_step, .out = out, .filter = filter, .fill = fill,
                    .box_shift = box_shift};
    bool moves = !fl_same_size(out, draft->size);
    for (int i = 0; i < 8; i++) {
        step.warp.matrix[i] = matrix[i];
        moves |= matrix[i] != (i == 0 || i == 4);
    }
    return moves ? fl_add_step(draft, step) : FL_OK;
}
