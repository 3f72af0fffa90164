#include "codecs/codec.h"

#include <string.h>

#include "codecs/jpeg/jpeg.h"
#include "codecs/png/png.h"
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

static bool starts_with(fl_bytes bytes, const char *signature) {
    size_t length = strlen(signature);
    return bytes.size >= length && !memcmp(bytes.data, signature, length);
}

static const fl_codec *sniff(const fl_picture *picture) {
    if (picture->pixels.data) return &pixels_codec;
    if (starts_with(picture->bytes, "\xff\xd8\xff")) return &fl_jpeg_codec;
    if (starts_with(picture->bytes, "\x89PNG\r\n\x1a\n")) return &fl_png_codec;
    if (picture->bytes.size > 8 && starts_with(picture->bytes, "RIFF") &&
        starts_with(fl_skip(picture->bytes, 8), "WEBP"))
        return &fl_webp_codec;
    return NULL;
}

fl_status fl_open_picture(fl_picture *picture) {
    if (!picture->pixels.data && !picture->bytes.size)
        return fl_fail(picture->error, FL_BAD_FILE, "the file is empty");
    FL_TRY(fl_check_limit((int64_t)picture->bytes.size, picture->limits->file_bytes, "file_bytes",
                          picture->error));
    if (!picture->orientation) picture->orientation = 1;
    picture->error->message[0] = 0;
    picture->codec = sniff(picture);
    fl_status status = picture->codec ? picture->codec->open(picture) : FL_UNSUPPORTED;
    return status == FL_UNSUPPORTED ? fl_fall_back(picture) : status;
}

fl_status fl_fall_back(fl_picture *picture) {
    fl_close_picture(picture);
    FL_TRY(picture->fallback(picture));
    picture->codec = &pixels_codec;
    return open_pixels(picture);
}

void fl_close_picture(fl_picture *picture) {
    if (picture->codec && picture->codec->close) picture->codec->close(picture);
    picture->codec = NULL;
    picture->state = NULL;
}
