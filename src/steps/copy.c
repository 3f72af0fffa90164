#include "steps/copy.h"

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

void fl_join_rows(fl_image *a, fl_image *b) {
    if (a->pixel_stride <= 0 || a->row_stride != a->width * a->pixel_stride ||
        b->row_stride != b->width * b->pixel_stride)
        return;
    int width = a->width * a->height;
    a->width = b->width = width;
    a->height = b->height = 1;
}

static inline __attribute__((always_inline)) void copy_elements(const uint8_t *from,
                                                                ptrdiff_t from_step, uint8_t *to,
                                                                ptrdiff_t to_step, size_t size,
                                                                int count) {
    for (int x = 0; x < count; x++) memcpy(to + x * to_step, from + x * from_step, size);
}

static void copy_row(const fl_image *from, const fl_image *to, int y) {
    const uint8_t *in = fl_row(from, 0, y);
    uint8_t *out = fl_row(to, 0, y);
    size_t size = (size_t)fl_dtype_size(to->dtype);
    if (fl_is_planar(from) && fl_is_planar(to))
        memcpy(out, in, size * to->width);
    else if (fl_is_planar(to) && from->pixel_stride == -to->pixel_stride &&
             (size == 2 || size == 4))
        fl_kernels->reverse(in - size * (to->width - 1), (int)size, out, (size_t)to->width);
    else if (size == 1)
        copy_elements(in, from->pixel_stride, out, to->pixel_stride, 1, to->width);
    else if (size == 2)
        copy_elements(in, from->pixel_stride, out, to->pixel_stride, 2, to->width);
    else if (size == 4)
        copy_elements(in, from->pixel_stride, out, to->pixel_stride, 4, to->width);
    else
        copy_elements(in, from->pixel_stride, out, to->pixel_stride, 8, to->width);
}

static void copy_plane(fl_image from, fl_image to) {
    bool to_bytes = to.dtype == FL_U8 && to.pixel_stride == 1;
    if (to_bytes && from.pixel_stride == 1) {
        fl_kernels->copy(&from, &to);
    } else if (to_bytes && from.pixel_stride == -1) {
        from = fl_mirrored(from);
        fl_kernels->mirror(&from, &to);
    } else if (to_bytes && from.row_stride == 1) {
        from = fl_transposed(from);
        fl_kernels->transpose(&from, &to);
    } else {
        for (int y = 0; y < to.height; y++) copy_row(&from, &to, y);
    }
}

static bool is_packed_rgb(const fl_image *image, int channels_apart) {
    int size = fl_dtype_size(image->dtype);
    return image->channels == 3 && image->plane_stride == size &&
           image->pixel_stride == channels_apart * size;
}

static fl_image channels_reversed(fl_image image) {
    image.data += (image.channels - 1) * image.plane_stride;
    image.plane_stride = -image.plane_stride;
    return image;
}

static void split_row(const fl_image *from, const fl_image *to, int y) {
    const uint8_t *in = fl_row(from, 0, y);
    uint8_t *rows[] = {fl_row(to, 0, y), fl_row(to, 1, y), fl_row(to, 2, y)};
    size_t step = (size_t)from->pixel_stride, count = (size_t)to->width;
    // The kernel reads a fourth byte too, which the last pixel of a view need not have.
    if (in + step * count > from->limit) {
        count--;
        for (int c = 0; c < 3; c++) rows[c][count] = in[step * count + c];
    }
    fl_kernels->split(in, (int)step, rows, count);
}

static void split_words(const fl_image *from, const fl_image *to, int y) {
    // The kernel reads 16 bytes of a pixel, which the last few of a view need not have.
    int most = (int)fmin(to->width,
                         floor((from->limit - fl_row(from, 0, y) - 16.0) / from->pixel_stride) + 1);
    fl_rect quick = {0, y, fl_max(most, 0), 1}, rest = {quick.width, y, to->width - quick.width, 1};
    fl_image in = fl_image_part(from, quick), out = fl_image_part(to, quick);
    fl_kernels->split_words(&in, &out);
    for (int c = 0; rest.width && c < to->channels; c++)
        copy_plane(fl_plane(fl_image_part(from, rest), c), fl_plane(fl_image_part(to, rest), c));
}

void fl_copy_image(const fl_image *source, const fl_image *target) {
    fl_image from = *source, to = *target;
    fl_join_rows(&from, &to);
    int size = fl_dtype_size(to.dtype);
    if (from.plane_stride < 0) from = channels_reversed(from), to = channels_reversed(to);
    if ((is_packed_rgb(&from, 3) || is_packed_rgb(&from, 4)) && fl_is_planar(&to) && size == 1) {
        for (int y = 0; y < to.height; y++) split_row(&from, &to, y);
    } else if (size == 2 && from.plane_stride == 2 && from.pixel_stride > 2 && fl_is_planar(&to)) {
        for (int y = 0; y < to.height; y++) split_words(&from, &to, y);
    } else if (fl_is_planar(&from) && is_packed_rgb(&to, 3) && size <= 4) {
        for (int y = 0; y < to.height; y++) {
            const uint8_t *rows[] = {fl_row(&from, 0, y), fl_row(&from, 1, y), fl_row(&from, 2, y)};
            fl_kernels->merge(rows, size, fl_row(&to, 0, y), (size_t)to.width);
        }
    } else {
        for (int c = 0; c < to.channels; c++) copy_plane(fl_plane(from, c), fl_plane(to, c));
    }
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    (void)step;
    fl_copy_image(&pass->from, &pass->to);
    return FL_OK;
}

const fl_step_kind fl_copy_step = {.name = "copy", .effect = FL_MOVES, .rowwise = true, .run = run};
