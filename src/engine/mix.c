#include "engine/mix.h"

#include <string.h>

#include "kernels/kernels.h"
#include "steps/copy.h"

enum { CHUNK = 2048 }; // elements

static fl_image joined(const fl_mix *mix) {
    fl_image image = mix->first;
    fl_join_rows(&image, &image);
    return image;
}

static int chunks_a_row(const fl_image *image) { return (image->width + CHUNK - 1) / CHUNK; }

int fl_mix_tasks(const fl_mix *mix) {
    fl_image image = joined(mix);
    return image.channels * image.height * chunks_a_row(&image);
}

static void blend(const fl_mix *mix, const void *own, const void *before, void *to, size_t count) {
    fl_dtype dtype = mix->first.dtype;
    if (mix->own_share == 0) {
        memcpy(to, before, count * fl_dtype_size(dtype));
    } else if (dtype == FL_F32) {
        const float weights[] = {(float)mix->own_share, (float)(1 - mix->own_share)};
        fl_kernels->blend_floats((const float *[]){own, before}, weights, 2, to, count);
    } else {
        double a[CHUNK], b[CHUNK];
        fl_read_doubles(own, dtype, a, count);
        fl_read_doubles(before, dtype, b, count);
        for (size_t i = 0; i < count; i++)
            a[i] = a[i] * mix->own_share + b[i] * (1 - mix->own_share);
        fl_write_doubles(a, to, dtype, count);
    }
}

void fl_run_mix(const fl_mix *mix, int task) {
    fl_image image = joined(mix);
    int x = task % chunks_a_row(&image) * CHUNK, row = task / chunks_a_row(&image);
    uint8_t *first =
        fl_row(&image, row / image.height, row % image.height) + x * image.pixel_stride;
    size_t count = (size_t)fl_min(CHUNK, image.width - x),
           bytes = count * fl_dtype_size(image.dtype);
    double originals[2][CHUNK];
    memcpy(originals[1], first + (mix->samples - 1) * mix->sample_stride, bytes);
    for (int i = 0; i < mix->samples; i++) {
        uint8_t *own = first + i * mix->sample_stride;
        memcpy(originals[i % 2], own, bytes);
        blend(mix, originals[i % 2], originals[!(i % 2)], own, count);
    }
}
