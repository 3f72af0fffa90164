#include "ops/locate.h"

#include <math.h>

#include "kernels/kernels.h"
#include "ops/displacement.h"

static int32_t fixed_16_16(double value) { return (int32_t)floor(value * 65536 + 0.5); }

static void locate_affine(fl_locator *self, int y) {
    int32_t *const positions[] = {self->xs, self->ys};
    for (int axis = 0; axis < 2; axis++) {
        const int32_t *row = self->fixed[axis];
        int64_t start = (int64_t)self->rect.x * row[0] + (int64_t)y * row[1] + row[2];
        fl_kernels->locate_along((int32_t)start, row[0], positions[axis], (size_t)self->rect.width);
    }
}

static void locate_scaled(fl_locator *self, int y) {
    fl_kernels->locate_along(self->rows[y - self->rect.y], 0, self->ys, (size_t)self->rect.width);
}

static void locate_projected(fl_locator *self, int y) {
    double matrix[9] = {[8] = 1};
    for (int i = 0; i < 8; i++)
        matrix[i] = self->step->warp.matrix[i] * (i < 6 ? 1 << self->fraction_bits : 1);
    fl_kernels->locate_projected(matrix, self->rect.x, y, self->xs, self->ys,
                                 (size_t)self->rect.width);
}

static void locate_displaced(fl_locator *self, int y) {
    const fl_displacement *field = self->step->warp.displacement;
    size_t first = (size_t)y * self->step->in.width + self->rect.x,
           count = (size_t)self->rect.width;
    int32_t one = 1 << self->fraction_bits;
    fl_kernels->locate_displaced(field->planes[0] + first, (float)(field->alpha[0] / 2 * one),
                                 self->rect.x * one + one / 2, one, self->xs, count);
    fl_kernels->locate_displaced(field->planes[1] + first, (float)(field->alpha[1] / 2 * one),
                                 y * one + one / 2, 0, self->ys, count);
}

// By repeated addition, whose rounding settles ties as in Pillow.
static void tabulate(double offset, double step, int at, int count, int bits, int32_t *to) {
    double position = offset + step * 0.5;
    for (int i = -at; i < count; i++, position += step) {
        double fixed = position * (1 << bits);
        if (i >= 0) to[i] = fixed >= 0 && fixed < INT32_MAX ? (int32_t)fixed : -1;
    }
}

static bool fits_16_16(const double *matrix, fl_size out) {
    for (const double *row = matrix; row < matrix + 6; row += 3)
        if (!(fabs(row[0]) * out.width + fabs(row[1]) * out.height + fabs(row[2]) < 32767))
            return false;
    return true;
}

fl_status fl_start_locator(const fl_step *step, fl_rect rect, fl_arena *scratch, fl_locator *self) {
    int bits = 16;
    while (fl_max(step->in.width, step->in.height) >= 1 << (30 - bits)) bits--;
    *self = (fl_locator){locate_projected,
                         step,
                         rect,
                         bits,
                         FL_TAKE(scratch, int32_t, rect.width),
                         FL_TAKE(scratch, int32_t, rect.width),
                         .rows = FL_TAKE(scratch, int32_t, rect.height)};
    if (!self->xs || !self->ys || !self->rows) return FL_NO_MEMORY;
    if (step->warp.displacement) {
        self->locate = locate_displaced;
        return fl_make_displacement(step->warp.displacement, step->in, scratch);
    }
    const double *matrix = step->warp.matrix;
    if (matrix[6] || matrix[7]) return FL_OK;
    if (!matrix[1] && !matrix[3]) {
        self->locate = locate_scaled;
        tabulate(matrix[2], matrix[0], rect.x, rect.width, bits, self->xs);
        tabulate(matrix[5], matrix[4], rect.y, rect.height, bits, self->rows);
    } else if (bits == 16 && fits_16_16(matrix, step->out)) {
        self->locate = locate_affine;
        for (int axis = 0; axis < 2; axis++) {
            const double *row = matrix + 3 * axis;
            self->fixed[axis][0] = fixed_16_16(row[0]);
            self->fixed[axis][1] = fixed_16_16(row[1]);
            self->fixed[axis][2] = fixed_16_16(row[2] + row[0] * 0.5 + row[1] * 0.5);
        }
    }
    return FL_OK;
}
