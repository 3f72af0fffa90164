// Pillow's blurs: passes of a box filter with a fractional radius, all across and then all down.
// Three of them make its Gaussian blur.
#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "steps/op.h"

enum { MOST_RADIUS = 63, MOST_PASSES = 3 }; // a box's sum must fit 15 bits

static fl_rect needs(const fl_step *step, fl_rect wanted) {
    fl_size radius = step->box.radius;
    return fl_grown(wanted, (radius.width + 1) * step->box.passes,
                    (radius.height + 1) * step->box.passes, step->in);
}

// The ends of a part are repeated, as those of the image are. What that spoils is in the margin.
static void blur_across(const fl_step *step, const uint8_t *from, uint8_t *padded, uint8_t *to,
                        size_t width) {
    size_t reach = (size_t)step->box.radius.width + 1;
    const uint8_t *shifted[2 * MOST_RADIUS + 3];
    for (size_t k = 0; k <= 2 * reach; k++) shifted[k] = padded + k;
    for (int pass = 0; pass < step->box.passes; pass++, from = to) {
        memset(padded, from[0], reach);
        memcpy(padded + reach, from, width);
        memset(padded + reach + width, from[width - 1], reach);
        fl_kernels->blend_box(shifted, 2 * (int)reach + 1, step->box.inner[0], step->box.outer[0],
                              to, width);
    }
}

// `to` gets the rows from `top` on.
static void blur_down(const fl_step *step, const fl_image *from, int top, const fl_image *to) {
    int reach = step->box.radius.height + 1;
    const uint8_t *rows[2 * MOST_RADIUS + 3];
    for (int y = 0; y < to->height; y++) {
        for (int k = -reach; k <= reach; k++)
            rows[reach + k] = fl_row(from, 0, fl_clamp(top + y + k, 0, from->height - 1));
        fl_kernels->blend_box(rows, 2 * reach + 1, step->box.inner[1], step->box.outer[1],
                              fl_row(to, 0, y), (size_t)to->width);
    }
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_rect from = pass->from_rect, to = pass->to_rect;
    fl_image work;
    FL_TRY(fl_image_take(pass->scratch, (fl_shape){from.width, from.height, 2, FL_U8}, &work));
    uint8_t *padded = fl_arena_take(pass->scratch, (size_t)from.width + 2 * (MOST_RADIUS + 1));
    if (!padded) return FL_NO_MEMORY;
    fl_image columns = fl_image_part(&work, (fl_rect){to.x - from.x, 0, to.width, from.height});
    for (int c = 0; c < pass->to.channels; c++) {
        for (int y = 0; y < from.height; y++)
            blur_across(step, fl_row(&pass->from, c, y), padded, fl_row(&work, 0, y),
                        (size_t)from.width);
        for (int done = 0; done < step->box.passes; done++) {
            bool is_last = done + 1 == step->box.passes;
            fl_image in = fl_plane(columns, done % 2);
            fl_image out = is_last ? fl_plane(pass->to, c) : fl_plane(columns, !(done % 2));
            blur_down(step, &in, is_last ? to.y - from.y : 0, &out);
        }
    }
    return FL_OK;
}

static const fl_step_kind box_step = {"a blur", FL_RECOLOURS, .needs = needs, .run = run};

static fl_status add_boxes(fl_draft *draft, const float radii[2], int passes) {
    fl_step step = {&box_step, .box = {.passes = passes}};
    for (int axis = 0; axis < 2; axis++) {
        if (!(radii[axis] >= 0 && radii[axis] < MOST_RADIUS + 1))
            return fl_fail(draft->error, FL_INVALID, "a box's radius must be from 0 to %d",
                           MOST_RADIUS);
        uint32_t whole = (uint32_t)radii[axis];
        step.box.inner[axis] = (uint32_t)((float)(1 << 24) / (radii[axis] * 2 + 1));
        step.box.outer[axis] = ((1 << 24) - (2 * whole + 1) * step.box.inner[axis]) / 2;
    }
    step.box.radius = (fl_size){(int)radii[0], (int)radii[1]};
    return fl_add_step(draft, step);
}

FL_OP(box_blur, FL_OP_RECOLOURS | FL_OP_NEEDS_8_BITS, radius[2]) {
    return add_boxes(draft, (float[]){(float)args->radius[0], (float)args->radius[1]}, 1);
}

// The radius at which the passes have the Gaussian's variance (Gwosdek and others, 2011), in
// Pillow's precision.
static float box_radius(float sigma) {
    float variance = sigma * sigma / MOST_PASSES;
    float whole = (float)floor(((float)sqrt(12.0 * variance + 1) - 1.0) / 2);
    float part = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance);
    return whole + part / (6 * (variance - (whole + 1) * (whole + 1)));
}

FL_OP(gaussian_boxes, FL_OP_RECOLOURS | FL_OP_NEEDS_8_BITS, sigma[2]) {
    const float radii[] = {box_radius((float)args->sigma[0]), box_radius((float)args->sigma[1])};
    return add_boxes(draft, radii, MOST_PASSES);
}
