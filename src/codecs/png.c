// PNG through libpng. Every row is inflated whatever the crop, so damage is always found.
#include "codecs/png.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

#include "codecs/exif.h"
#include "kernels/kernels.h"

enum { SIGNATURE_BYTES = 8, CHUNK_FRAME_BYTES = 12 };

typedef struct {
    png_structp png;
    png_infop info;
    fl_bytes unread;
    fl_status status;
    fl_error *error;
} decoder;

static void give_up(png_structp png, const char *message) {
    decoder *self = png_get_error_ptr(png);
    // Pillow checks less, and would turn these into wrong pixels.
    bool damaged = strstr(message, "truncated") || !strncmp(message, "IDAT", 4) ||
                   strstr(message, "CRC") || strstr(message, "Not enough image data");
    self->status =
        fl_fail(self->error, damaged ? FL_BAD_FILE : FL_UNSUPPORTED, "libpng: %s", message);
    png_longjmp(png, 1);
}

static void tolerate(png_structp png, const char *message) { (void)png, (void)message; }

static void feed(png_structp png, png_bytep to, size_t count) {
    fl_bytes *unread = png_get_io_ptr(png);
    if (count > unread->size) png_error(png, "the file is truncated");
    memcpy(to, unread->data, count);
    *unread = (fl_bytes){unread->data + count, unread->size - count};
}

// The tag may come after the pixels, where libpng would see it too late for the plan.
static int orientation_of(fl_bytes file) {
    for (size_t at = SIGNATURE_BYTES; file.size - at >= CHUNK_FRAME_BYTES;) {
        size_t length = fl_big_endian(file.data + at, 4);
        if (length > file.size - at - CHUNK_FRAME_BYTES) break;
        if (!memcmp(file.data + at + 4, "eXIf", 4))
            return fl_exif_orientation((fl_bytes){file.data + at + 8, length});
        at += length + CHUNK_FRAME_BYTES;
    }
    return 1;
}

// As Pillow's convert("RGB"): no gamma, and alpha is dropped, not blended.
static void ask_for_photo(decoder *self) {
    int type = png_get_color_type(self->png, self->info);
    png_set_expand(self->png);
    png_set_strip_alpha(self->png);
    if (type == PNG_COLOR_TYPE_GRAY)
        png_set_scale_16(self->png);
    else
        png_set_strip_16(self->png);
}

static fl_status read_header(decoder *self, fl_picture *picture) {
    png_set_read_fn(self->png, &self->unread, feed);
    png_set_user_limits(self->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);         // ours is on the area
    png_set_keep_unknown_chunks(self->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); // text, profiles
    png_read_info(self->png, self->info);
    png_uint_32 width = png_get_image_width(self->png, self->info);
    png_uint_32 height = png_get_image_height(self->png, self->info);
    FL_TRY(fl_check_size(width, height, FL_BAD_FILE, picture->error));
    picture->shape = (fl_shape){(int)width, (int)height, 3, FL_U8};
    picture->orientation = orientation_of(picture->bytes);
    ask_for_photo(self);
    return FL_OK;
}

static fl_status open_png(fl_picture *picture) {
    decoder *self = picture->state = FL_TAKE(picture->arena, decoder, 1);
    if (!self) return FL_NO_MEMORY;
    *self = (decoder){.unread = picture->bytes, .error = picture->error};
    self->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, self, give_up, tolerate);
    self->info = png_create_info_struct(self->png);
    if (!self->info) return FL_NO_MEMORY;
    if (setjmp(png_jmpbuf(self->png))) return self->status;
    return read_header(self, picture);
}

static void keep_row(const uint8_t *row, int left, const fl_image *image, int y) {
    if (image->channels == 1) {
        memcpy(fl_row(image, 0, y), row + left, (size_t)image->width);
        return;
    }
    uint8_t *planes[] = {fl_row(image, 0, y), fl_row(image, 1, y), fl_row(image, 2, y)};
    fl_kernels->split(row + 3 * left, 3, planes, (size_t)image->width);
}

static fl_status read_part(decoder *self, int height, fl_rect part, fl_arena *arena,
                           fl_image *image) {
    int passes = png_set_interlace_handling(self->png);
    png_read_update_info(self->png, self->info);
    int channels = png_get_channels(self->png, self->info);
    FL_TRY(fl_image_take(arena, (fl_shape){part.width, part.height, channels, FL_U8}, image));

    // An interlaced row is built up over the passes, so each kept row needs its own buffer.
    size_t row_bytes = png_get_rowbytes(self->png, self->info), stride = passes > 1 ? row_bytes : 0;
    uint8_t *rows = fl_arena_take(arena, row_bytes + stride * (part.height - 1));
    if (!rows) return FL_NO_MEMORY;
    for (int pass = 1; pass <= passes; pass++) {
        for (int y = -part.y; y < height - part.y; y++) {
            uint8_t *row = y >= 0 && y < part.height ? rows + y * stride : NULL;
            png_read_row(self->png, row, NULL);
            if (row && pass == passes) keep_row(row, part.x, image, y);
        }
    }
    if (channels == 1) fl_show_as_rgb(image);
    return FL_OK;
}

static fl_status decode_png(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                            fl_image *image) {
    (void)reduction;
    decoder *self = picture->state;
    if (setjmp(png_jmpbuf(self->png))) return self->status;
    return read_part(self, picture->shape.height, part, arena, image);
}

static void close_png(fl_picture *picture) {
    decoder *self = picture->state;
    if (self) png_destroy_read_struct(&self->png, &self->info, NULL);
}

const fl_codec fl_png_codec = {open_png, decode_png, close_png};

const char *fl_png_version(void) { return png_get_libpng_ver(NULL); }
const char *fl_zlib_version(void) { return zlibVersion(); }
