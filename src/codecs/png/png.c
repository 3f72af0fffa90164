// PNG through libpng. Every row is inflated whatever the crop, so damage is always found.
#include "codecs/png/png.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

#include "codecs/png/metadata.h"
#include "codecs/png/plain.h"
#include "steps/copy.h"

typedef struct {
    png_structp png;
    png_infop info;
    fl_bytes unread;
    int passes;
    bool is_plain; // the values are wanted as they are stored
    bool has_read_rows;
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
    if (strstr(message, "memory")) self->status = FL_NO_MEMORY;
    png_longjmp(png, 1);
}

static void tolerate(png_structp png, const char *message) { (void)png, (void)message; }

static void feed(png_structp png, png_bytep to, size_t count) {
    fl_bytes *unread = png_get_io_ptr(png);
    if (count > unread->size) png_error(png, "the file is truncated");
    memcpy(to, unread->data, count);
    *unread = fl_skip(*unread, count);
}

// As in Pillow, there is no gamma, and grey of 2 or 4 bits is spread over 8.
static void ask_for(decoder *self, fl_reading reading) {
    bool is_indexed = png_get_color_type(self->png, self->info) == PNG_COLOR_TYPE_PALETTE;
    if (reading == FL_AS_VALUES && (is_indexed || png_get_bit_depth(self->png, self->info) == 1))
        png_set_packing(self->png);
    else if (reading == FL_AS_COLOURS || is_indexed)
        png_set_expand(self->png);
    else
        png_set_expand_gray_1_2_4_to_8(self->png);
    png_set_swap(self->png);
}

static fl_status read_header(decoder *self, fl_picture *picture) {
    FL_TRY(fl_read_png_metadata(picture));
    if (picture->traits.pages > 1 && picture->keeps_pages && picture->reading != FL_AS_BANDS)
        return FL_UNSUPPORTED;
    png_set_read_fn(self->png, &self->unread, feed);
    png_set_user_limits(self->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);         // ours is on the area
    png_set_keep_unknown_chunks(self->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); // text, profiles
    png_set_option(self->png, PNG_MAXIMUM_INFLATE_WINDOW,
                   PNG_OPTION_ON); // some files understate it
    png_read_info(self->png, self->info);
    png_uint_32 width = png_get_image_width(self->png, self->info);
    png_uint_32 height = png_get_image_height(self->png, self->info);
    FL_TRY(fl_check_pixels(width, height, picture->limits, picture->error));

    int stored_channels = png_get_channels(self->png, self->info);
    int stored_bits = png_get_bit_depth(self->png, self->info);
    ask_for(self, picture->reading);
    self->passes = png_set_interlace_handling(self->png);
    png_read_update_info(self->png, self->info);
    int channels = png_get_channels(self->png, self->info);
    self->is_plain = stored_bits >= 8 && channels == stored_channels && self->passes == 1;
    picture->shape =
        (fl_shape){(int)width, (int)height, channels, stored_bits == 16 ? FL_U16 : FL_U8};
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

static void keep_row(uint8_t *row, int left, const fl_image *image, int y) {
    fl_image to = fl_image_part(image, (fl_rect){0, y, image->width, 1});
    fl_image from = fl_image_over(row, fl_shape_of(&to), true);
    from.data += left * from.pixel_stride;
    fl_copy_image(&from, &to);
}

static fl_status read_part(decoder *self, const fl_picture *picture, fl_rect part, fl_arena *arena,
                           fl_image *image) {
    int passes = self->passes, height = picture->shape.height;
    FL_TRY(fl_image_take(
        arena, (fl_shape){part.width, part.height, picture->shape.channels, picture->shape.dtype},
        image));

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
    return FL_OK;
}

static void close_png(fl_picture *picture) {
    decoder *self = picture->state;
    if (self) png_destroy_read_struct(&self->png, &self->info, NULL);
}

static fl_status read_rows(fl_picture *picture, fl_rect part, fl_arena *arena, fl_image *image) {
    decoder *self = picture->state;
    self->has_read_rows = true;
    if (setjmp(png_jmpbuf(self->png))) return self->status;
    return read_part(self, picture, part, arena, image);
}

static fl_status decode_png(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                            fl_image *image) {
    (void)reduction;
    const decoder *self = picture->state;
    fl_status plain = self->is_plain ? fl_read_plain_png(picture->bytes, picture->shape, part,
                                                         picture->pillows, arena, image)
                                     : FL_UNSUPPORTED;
    if (plain != FL_UNSUPPORTED || (self->is_plain && picture->pillows)) return plain;
    if (self->has_read_rows) { // libpng cannot go back
        close_png(picture);
        FL_TRY(open_png(picture));
    }
    return read_rows(picture, part, arena, image);
}

const fl_codec fl_png_codec = {open_png, decode_png, close_png};

const char *fl_png_version(void) { return png_get_libpng_ver(NULL); }
const char *fl_zlib_version(void) { return zlibVersion(); }
