#include "codecs/photo.h"

#include <math.h>

#include "codecs/detail.h"
#include "kernels/kernels.h"
#include "ops/alpha.h"
#include "steps/copy.h"

static bool has_alpha(const fl_picture *picture) {
    return fl_has_alpha(picture->traits.meaning, picture->shape.channels);
}

// The first bands stand in for colours.
static int colours_in(int channels) { return channels < 3 ? 1 : 3; }

fl_status fl_converted_shape(const fl_picture *picture, fl_conversion conversion, fl_shape *shape) {
    *shape = picture->shape;
    if (conversion.mode == FL_UNCHANGED) return FL_OK;
    if (conversion.mode == FL_NO_MODE && !fl_is_unsigned(shape->dtype))
        return fl_fail(picture->error, FL_NEEDS_MODE,
                       "it has %s values (%s), which 8-bit RGB cannot show: pass "
                       "mode='unchanged' to keep them, or mode='RGB' to clip them to 0..255",
                       fl_is_float(shape->dtype) ? "float" : "signed",
                       fl_dtypes[shape->dtype].name);
    bool are_pages = shape->channels == 1;
    if (conversion.mode == FL_NO_MODE && picture->traits.meaning != FL_COLOURS)
        return fl_fail(picture->error, FL_NEEDS_MODE,
                       "it has %d bands%s, which are not just colours and alpha: pass "
                       "mode='unchanged' to keep them all, or mode='RGB' for the first %s",
                       are_pages ? picture->traits.pages : shape->channels,
                       are_pages ? " in as many pages" : "", shape->channels < 3 ? "one" : "three");
    shape->channels = conversion.mode == FL_MODE_L ? 1 : conversion.mode == FL_MODE_RGBA ? 4 : 3;
    shape->dtype = FL_U8;
    return FL_OK;
}

static fl_status make_planar(fl_image *image, fl_arena *arena) {
    if (fl_is_planar(image)) return FL_OK;
    fl_image from = *image;
    FL_TRY(fl_image_take(arena, fl_shape_of(&from), image));
    fl_copy_image(&from, image);
    return FL_OK;
}

static void scale_row(const fl_picture *picture, const void *from, uint8_t *restrict to,
                      int count) {
    fl_dtype dtype = picture->shape.dtype;
    const uint16_t *words = from;
    if (dtype == FL_U16 && !picture->traits.white && picture->shape.channels > 1) {
        for (int x = 0; x < count; x++) to[x] = words[x] >> 8; // as Pillow reads 16-bit colour
        return;
    }
    if (dtype == FL_U16 && !picture->traits.white) {
        for (int x = 0; x < count; x++) to[x] = (uint8_t)((words[x] + 128u) / 257);
        return;
    }
    // Values with no white of their own are cut to whole levels, as by Pillow.
    double white = picture->traits.white ? picture->traits.white : fl_white(dtype), values[256];
    for (int x = 0; x < count; x += 256) {
        size_t some = (size_t)fl_min(256, count - x);
        fl_read_doubles((const uint8_t *)from + (size_t)x * fl_dtype_size(dtype), dtype, values,
                        some);
        for (size_t i = 0; i < some; i++)
            values[i] = fl_is_unsigned(dtype) ? values[i] * 255 / white : floor(values[i]);
        fl_write_doubles(values, to + x, FL_U8, some);
    }
}

// Leaves `stored` with only its colours and alpha.
static fl_status to_bytes(const fl_picture *picture, fl_image *stored, fl_arena *arena,
                          fl_image *bytes) {
    int colours = colours_in(stored->channels);
    stored->channels = colours + has_alpha(picture);
    *bytes = *stored;
    if (stored->dtype == FL_U8 && !picture->traits.white && !picture->traits.is_inverted)
        return FL_OK;
    FL_TRY(make_planar(stored, arena));
    FL_TRY(fl_image_take(arena, (fl_shape){stored->width, stored->height, stored->channels, FL_U8},
                         bytes));
    for (int c = 0; c < bytes->channels; c++) {
        for (int y = 0; y < bytes->height; y++) {
            uint8_t *row = fl_row(bytes, c, y);
            scale_row(picture, fl_row(stored, c, y), row, bytes->width);
            for (int x = 0; picture->traits.is_inverted && c < colours && x < bytes->width; x++)
                row[x] = 255 - row[x];
        }
    }
    return FL_OK;
}

// A grey photo is one plane, shown three times.
static fl_image as_rgb(fl_image image) {
    if (image.channels < 3) image.plane_stride = 0;
    image.channels = 3;
    return image;
}

static fl_status composite(fl_image *image, const uint8_t background[3], fl_arena *arena) {
    FL_TRY(make_planar(image, arena));
    fl_image alpha = fl_plane(*image, image->channels - 1), rgb = as_rgb(*image);
    FL_TRY(fl_image_take(arena, fl_shape_of(&rgb), image));
    for (int row = 0, width = rgb.width; row < 3 * rgb.height; row++) {
        int c = row % 3, y = row / 3, ground = background[c];
        const uint8_t *restrict from = fl_row(&rgb, c, y), *restrict shares = fl_row(&alpha, 0, y);
        uint8_t *restrict to = fl_row(image, c, y);
        for (int x = 0; x < width; x++)
            to[x] = fl_over_255(from[x] * shares[x] + ground * (255 - shares[x]));
    }
    return FL_OK;
}

static fl_status to_grey(fl_image *image, fl_arena *arena) {
    if ((image->channels = colours_in(image->channels)) == 1) return FL_OK;
    FL_TRY(make_planar(image, arena));
    fl_image rgb = *image;
    FL_TRY(fl_image_take(arena, (fl_shape){rgb.width, rgb.height, 1, FL_U8}, image));
    for (int y = 0; y < rgb.height; y++) {
        const uint8_t *rows[] = {fl_row(&rgb, 0, y), fl_row(&rgb, 1, y), fl_row(&rgb, 2, y)};
        fl_kernels->grey(rows, fl_row(image, 0, y), (size_t)rgb.width);
    }
    return FL_OK;
}

static fl_status to_rgba(fl_image *image, fl_arena *arena) {
    if (image->channels == 4) return FL_OK;
    fl_image from = *image, rgb = as_rgb(from);
    FL_TRY(fl_image_take(arena, (fl_shape){from.width, from.height, 4, FL_U8}, image));
    fl_image colours = fl_planes(*image, 0, 3), alpha = fl_plane(*image, 3);
    fl_copy_image(&rgb, &colours);
    if (from.channels == 2)
        from = fl_plane(from, 1), fl_copy_image(&from, &alpha);
    else
        memset(alpha.data, 255, (size_t)alpha.plane_stride);
    return FL_OK;
}

// A picture is judged whole, so that no crop decides whether its file loads. Most parts have enough
// detail to show that the whole has too. Any other is cut from a decode of the whole.
static fl_status check_detail(fl_picture *picture, bool drops_alpha, fl_rect part, fl_image stored,
                              fl_arena *arena, fl_image *bytes) {
    bool is_deep = stored.dtype != FL_U8;
    if (!(is_deep && fl_has_few_levels(bytes)) && !(drops_alpha && fl_has_one_colour(bytes)))
        return FL_OK;
    fl_rect whole = {0, 0, picture->shape.width, picture->shape.height};
    if (part.width < whole.width || part.height < whole.height) {
        FL_TRY(picture->codec->decode(picture, whole, 1, arena, &stored));
        FL_TRY(to_bytes(picture, &stored, arena, bytes));
    }
    if (drops_alpha) FL_TRY(fl_check_alpha(bytes, picture->error));
    if (is_deep) FL_TRY(fl_check_range(&stored, bytes, picture->error));
    *bytes = fl_image_part(bytes, part);
    return FL_OK;
}

fl_status fl_decode_converted(fl_picture *picture, fl_conversion conversion, fl_rect part,
                              int reduction, fl_arena *arena, fl_image *image) {
    fl_image stored;
    FL_TRY(picture->codec->decode(picture, part, reduction, arena, &stored));
    if (conversion.mode == FL_UNCHANGED) return *image = stored, FL_OK;
    FL_TRY(to_bytes(picture, &stored, arena, image));
    if (conversion.mode == FL_NO_MODE)
        FL_TRY(check_detail(picture, has_alpha(picture) && !conversion.has_background, part, stored,
                            arena, image));
    if (picture->warning && has_alpha(picture) && conversion.mode != FL_MODE_RGBA)
        picture->loses_transparency = !fl_is_opaque(image);
    if (conversion.has_background && has_alpha(picture))
        FL_TRY(composite(image, conversion.background, arena));
    if (conversion.mode == FL_MODE_L) return to_grey(image, arena);
    if (conversion.mode == FL_MODE_RGBA) return to_rgba(image, arena);
    *image = as_rgb(*image);
    return FL_OK;
}
