#include "codecs/codec.h"

#include "codecs/inflate.h"
#include "codecs/jpeg/jpeg.h"
#include "codecs/png/png.h"
#include "codecs/tiff/tiff.h"
#include "codecs/webp/webp.h"

static fl_status open_pixels(fl_picture *picture) {
    picture->shape = fl_shape_of(&picture->pixels);
    picture->reducible = picture->is_seekable = false;
    return fl_check_size(picture->shape.width, picture->shape.height, FL_INVALID, picture->error);
}

static fl_status decode_pixels(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                               fl_image *image) {
    (void)reduction, (void)arena;
    *image = fl_image_part(&picture->pixels, part);
    return FL_OK;
}

static const fl_codec pixels_codec = {open_pixels, decode_pixels, NULL};

static const fl_codec *sniff(fl_bytes bytes) {
    if (FL_STARTS_WITH(bytes, "\xff\xd8\xff")) return &fl_jpeg_codec;
    if (FL_STARTS_WITH(bytes, "\x89PNG\r\n\x1a\n")) return &fl_png_codec;
    if (bytes.size > 8 && FL_STARTS_WITH(bytes, "RIFF") &&
        FL_STARTS_WITH(fl_skip(bytes, 8), "WEBP"))
        return &fl_webp_codec;
    return fl_is_tiff(bytes) ? &fl_tiff_codec : NULL;
}

static fl_status inflate_member(fl_file file, const fl_limits *limits, fl_arena *arena,
                                fl_bytes *bytes, fl_error *error) {
    size_t size = file.inflated_size > INT64_MAX ? INT64_MAX : file.inflated_size;
    FL_TRY(fl_check_limit((int64_t)size, limits->file_bytes, "file_bytes", error));
    uint8_t *data = fl_arena_take(arena, size);
    if (!data) return FL_NO_MEMORY;
    if (!fl_inflate(*bytes, false, data, size, &size) || fl_crc32(data, size) != file.inflated_crc)
        return fl_fail(error, FL_BAD_FILE, "its data in the archive is damaged");
    *bytes = (fl_bytes){data, size};
    return FL_OK;
}

fl_status fl_read_encoded(fl_file file, const fl_limits *limits, bool wants_all, fl_arena *arena,
                          fl_bytes *bytes, bool *has_more, fl_error *error) {
    enum { START_BYTES = 4096, WORTH_TWO_READS = 1 << 20 };
    fl_stream stream;
    FL_TRY(fl_open_stream(file, limits->file_bytes, &stream, error));
    *has_more = !wants_all && !file.is_deflated && stream.size > WORTH_TWO_READS &&
                fl_read_start(stream, START_BYTES, arena, bytes, error) == FL_OK &&
                fl_is_tiff(*bytes);
    fl_status status = *has_more ? FL_OK : fl_read_start(stream, stream.size, arena, bytes, error);
    fl_close_stream(stream);
    if (status == FL_OK && file.is_deflated)
        status = inflate_member(file, limits, arena, bytes, error);
    if (status != FL_OK) *bytes = (fl_bytes){0};
    return status;
}

static fl_status open_natively(fl_picture *picture) {
    picture->codec = sniff(picture->bytes);
    if (!picture->codec || picture->pillows == FL_ALL_FILES) return FL_UNSUPPORTED;
    // Pillow turns a TIFF as it loads it, and has its own ways with more than 8 bits.
    if (picture->pillows && picture->codec == &fl_tiff_codec) return FL_UNSUPPORTED;
    FL_TRY(picture->codec->open(picture));
    return picture->pillows && picture->shape.dtype != FL_U8 ? FL_UNSUPPORTED : FL_OK;
}

fl_status fl_open_picture(fl_picture *picture) {
    if (picture->pixels.data) return picture->codec = &pixels_codec, open_pixels(picture);
    if (!picture->bytes.size) return fl_fail(picture->error, FL_BAD_FILE, "the file is empty");
    FL_TRY(fl_check_limit((int64_t)picture->bytes.size, picture->limits->file_bytes, "file_bytes",
                          picture->error));
    picture->traits = (fl_traits){FL_COLOURS, .orientation = 1, .pages = 1};
    picture->error->message[0] = 0;
    fl_status status = open_natively(picture);
    return status == FL_UNSUPPORTED ? fl_fall_back(picture) : status;
}

fl_status fl_fall_back(fl_picture *picture) {
    fl_close_picture(picture);
    if (picture->rest)
        FL_TRY(fl_read_encoded(*picture->rest, picture->limits, true, picture->arena,
                               &picture->bytes, &(bool){0}, picture->error));
    picture->rest = NULL;
    FL_TRY(picture->fallback->decode(picture));
    picture->codec = &pixels_codec;
    return open_pixels(picture);
}

void fl_close_picture(fl_picture *picture) {
    if (picture->codec && picture->codec->close) picture->codec->close(picture);
    picture->codec = NULL;
    picture->state = NULL;
}
