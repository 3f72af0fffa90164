// Gaussian noise. A value's noise is keyed by its place, so a later crop changes none of it.
#include "kernels/kernels.h"
#include "steps/op.h"

enum { CHUNK = 512 };

static void add_to_wide(const fl_step *step, const uint8_t *from, const float *noise, double white,
                        uint8_t *to, size_t count) {
    double values[CHUNK];
    fl_read_doubles(from, step->dtype, values, count);
    for (size_t i = 0; i < count; i++) values[i] += noise[i];
    for (size_t i = 0; step->noise.clips && i < count; i++)
        values[i] = values[i] < 0 ? 0 : values[i] > white ? white : values[i];
    fl_write_doubles(values, to, step->dtype, count);
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    double white = fl_white(step->dtype);
    size_t size = (size_t)fl_dtype_size(step->dtype);
    fl_rect rect = pass->to_rect;
    float noise[CHUNK];
    for (int c = 0; c < pass->to.channels; c++) {
        uint64_t key = fl_key(step->noise.key, (uint64_t)c);
        for (int y = 0; y < rect.height; y++) {
            for (int x = 0; x < rect.width; x += CHUNK) {
                size_t count = (size_t)fl_min(CHUNK, rect.width - x);
                uint32_t place = (uint32_t)((rect.y + y) * step->in.width + rect.x + x);
                fl_kernels->normal_noise(key, place, (float)(step->noise.mean * white),
                                         (float)(step->noise.sigma * white), noise, count);
                const uint8_t *from = fl_row(&pass->from, c, y) + x * size;
                uint8_t *to = fl_row(&pass->to, c, y) + x * size;
                if (step->dtype == FL_U8)
                    fl_kernels->add_noise(from, noise, step->noise.clips, to, count);
                else
                    add_to_wide(step, from, noise, white, to, count);
            }
        }
    }
    return FL_OK;
}

static const fl_step_kind noise_step = {"GaussianNoise", FL_ADDS, .rowwise = true, .run = run};

FL_RANDOM_OP(noise, FL_OP_RECOLOURS | FL_OP_READS_VALUES, mean, sigma, clips) {
    return fl_add_step(draft, (fl_step){&noise_step, .noise = {args->mean, args->sigma, args->clips,
                                                               fl_rng_next(rng)}});
}
