// Random erasing: a rectangle of the photo becomes a constant, or noise.
#include "kernels/kernels.h"
#include "steps/copy.h"
#include "ops/geometry.h"

enum { CHUNK = 256 };

static void erase_row(const fl_step *step, int channel, uint32_t place, uint8_t *to, int width) {
    double values[CHUNK];
    float noise[CHUNK];
    for (int x = 0; x < width; x += CHUNK) {
        size_t count = (size_t)fl_min(CHUNK, width - x);
        if (step->fill.count) {
            for (size_t i = 0; i < count; i++) values[i] = fl_fill_of(&step->fill, channel);
        } else {
            fl_kernels->normal_noise(fl_key(step->erase.key, (uint64_t)channel),
                                     place + (uint32_t)x, 0, 1, noise, count);
            fl_read_doubles(noise, FL_F32, values, count);
        }
        fl_write_doubles(values, to + x * fl_dtype_size(step->dtype), step->dtype, count);
    }
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_copy_image(&pass->from, &pass->to);
    fl_rect rect = pass->to_rect, part = step->erase.part;
    int left = fl_max(part.x, rect.x), right = fl_min(part.x + part.width, rect.x + rect.width);
    int top = fl_max(part.y, rect.y), bottom = fl_min(part.y + part.height, rect.y + rect.height);
    for (int c = 0; left < right && c < pass->to.channels; c++)
        for (int y = top; y < bottom; y++)
            erase_row(step, c, (uint32_t)(y * step->in.width + left),
                      fl_row(&pass->to, c, y - rect.y) + (left - rect.x) * pass->to.pixel_stride,
                      right - left);
    return FL_OK;
}

static const fl_step_kind erase_step = {"RandomErasing", FL_ADDS, .rowwise = true, .run = run};

// With no fill, the rectangle is noise.
FL_RANDOM_OP(erase, FL_OP_READS_VALUES, scale[2], ratio[2]) {
    fl_size size = draft->size;
    for (int attempt = 0; attempt < 10; attempt++) {
        fl_point sides = fl_draw_sides(rng, size, args->scale, args->ratio);
        double width = sides.y, height = sides.x; // this ratio is height over width
        if (!(width < size.width && height < size.height)) continue;
        fl_rect part = {.width = (int)width, .height = (int)height};
        part.y = (int)fl_below(rng, size.height - part.height + 1);
        part.x = (int)fl_below(rng, size.width - part.width + 1);
        return fl_add_step(
            draft, (fl_step){&erase_step, .fill = op->fill, .erase = {part, fl_rng_next(rng)}});
    }
    return FL_OK;
}
