#include "ops/displacement.h"

#include <math.h>

#include "kernels/kernels.h"
#include "ops/blur.h"
#include "ops/geometry.h"

typedef struct {
    int radius;
    float *weights;
    const float **inputs;
} bell;

// `reach` is the sigma that sets the kernel's size, which in torchvision need not be `sigma`.
static fl_status make_bell(double sigma, double reach, fl_arena *scratch, bell *made) {
    int radius = fl_gaussian_radius(sigma, (int)(8 * reach + 1) / 2);
    const double *exact = fl_gaussian(sigma, radius, scratch);
    *made = (bell){radius, FL_TAKE(scratch, float, 2 * radius + 1),
                   FL_TAKE(scratch, const float *, 2 * radius + 1)};
    if (!exact || !made->weights || !made->inputs) return FL_NO_MEMORY;
    fl_write_doubles(exact, made->weights, FL_F32, 2 * (size_t)radius + 1);
    return FL_OK;
}

static void blend(const bell *with, float *to, int width) {
    fl_kernels->blend_floats(with->inputs, with->weights, 2 * with->radius + 1, to, (size_t)width);
}

static void blur_noise_across(const bell *across, uint64_t key, int y, int width, float *padded,
                              float *to) {
    float *row = padded + across->radius;
    fl_kernels->uniform_noise(key, (uint32_t)(y * width), row, (size_t)width);
    for (int x = 1; x <= across->radius; x++) {
        row[-x] = row[fl_border_index(-x, width, FL_REFLECT)];
        row[width - 1 + x] = row[fl_border_index(width - 1 + x, width, FL_REFLECT)];
    }
    for (int k = 0; k <= 2 * across->radius; k++) across->inputs[k] = padded + k;
    blend(across, to, width);
}

static fl_status make_plane(const fl_displacement *field, int axis, fl_size size,
                            fl_arena *scratch) {
    bell across, down;
    FL_TRY(make_bell(field->sigma[0], field->sigma[axis], scratch, &across));
    FL_TRY(make_bell(field->sigma[1], field->sigma[axis], scratch, &down));
    int kept = fl_min(2 * down.radius + 1, size.height);
    size_t stride = ((size_t)size.width + 15) / 16 * 16 | 16; // rows must not share cache sets
    float *ring = FL_TAKE(scratch, float, stride *kept);
    float *padded = FL_TAKE(scratch, float, size.width + 2 * across.radius);
    if (!ring || !padded) return FL_NO_MEMORY;
    for (int y = 0, made = 0; y < size.height; y++) {
        for (; made <= y + down.radius && made < size.height; made++)
            blur_noise_across(&across, fl_key(field->key, (uint64_t)axis), made, size.width, padded,
                              ring + made % kept * stride);
        for (int k = -down.radius; k <= down.radius; k++)
            down.inputs[down.radius + k] =
                ring + fl_border_index(y + k, size.height, FL_REFLECT) % kept * stride;
        blend(&down, field->planes[axis] + (size_t)y * size.width, size.width);
    }
    return FL_OK;
}

fl_status fl_make_displacement(fl_displacement *field, fl_size size, fl_arena *scratch) {
    for (int axis = 0; axis < 2; axis++) {
        if (field->planes[axis]) continue;
        field->planes[axis] = FL_TAKE(field->arena, float, (size_t)size.width *size.height);
        if (!field->planes[axis]) return FL_NO_MEMORY;
        FL_TRY(make_plane(field, axis, size, scratch));
    }
    return FL_OK;
}

// Output p looks at p + shift(p). That is solved for p by damped repetition.
fl_point fl_undo_displacement(const fl_displacement *field, fl_size size, fl_point point) {
    fl_point found = point;
    for (int round = 0; round < 12; round++) {
        size_t x = (size_t)fmin(fmax(found.x, 0), size.width - 1),
               y = (size_t)fmin(fmax(found.y, 0), size.height - 1);
        found.x +=
            0.6 * (point.x - found.x - field->planes[0][y * size.width + x] * field->alpha[0] / 2);
        found.y +=
            0.6 * (point.y - found.y - field->planes[1][y * size.width + x] * field->alpha[1] / 2);
    }
    return found;
}
