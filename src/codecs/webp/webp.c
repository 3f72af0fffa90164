// Still WebP photos through libwebp, which colours only the columns that are wanted.
#include "codecs/webp/webp.h"

#include <string.h>

#include "codecs/exif.h"

enum { HEADER_BYTES = 12, CHUNK_HEADER_BYTES = 8, FLAGS_AT = 20, HAS_EXIF = 8 };
enum { CHROMA_REACH = 2 }; // chroma is smoothed across neighbours, but not across the crop's edge

fl_webp_library fl_libwebp;

static size_t size_of_chunk(const uint8_t *header) {
    return __builtin_bswap32(fl_big_endian(header + 4, 4));
}

// False unless the chunks fill the container exactly, which a truncated file's do not.
static bool walk_chunks(fl_bytes file, fl_bytes *exif) {
    size_t end = CHUNK_HEADER_BYTES + size_of_chunk(file.data), at = HEADER_BYTES;
    while (end <= file.size && at + CHUNK_HEADER_BYTES <= end) {
        fl_bytes body = {file.data + at + CHUNK_HEADER_BYTES, size_of_chunk(file.data + at)};
        if (!exif->data && !memcmp(file.data + at, "EXIF", 4)) *exif = body;
        at += CHUNK_HEADER_BYTES + body.size + body.size % 2;
    }
    return at == end;
}

static fl_status open_webp(fl_picture *picture) {
    fl_bytes file = picture->bytes, exif = {0};
    fl_webp_features features;
    if (!fl_libwebp.decode || picture->reading != FL_AS_PHOTO ||
        fl_libwebp.get_features(file.data, file.size, &features, FL_WEBP_ABI))
        return FL_UNSUPPORTED;
    FL_TRY(fl_check_pixels(features.width, features.height, picture->limits, picture->error));
    if (features.is_animated || !walk_chunks(file, &exif)) return FL_UNSUPPORTED;
    picture->shape = (fl_shape){features.width, features.height, 3, FL_U8};
    bool is_tagged = !memcmp(file.data + HEADER_BYTES, "VP8X", 4) && file.data[FLAGS_AT] & HAS_EXIF;
    picture->orientation = is_tagged ? fl_exif_orientation(exif) : 1;
    return FL_OK;
}

static fl_status decode_webp(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                             fl_image *image) {
    (void)reduction;
    fl_size whole = {picture->shape.width, picture->shape.height};
    fl_rect crop = fl_grown(part, CHROMA_REACH, CHROMA_REACH, whole);
    crop = fl_union(crop, (fl_rect){crop.x & ~1, crop.y & ~1, 1, 1}); // where chroma samples start
    // Damage may only show in the last rows, and a file must not be good or bad by its crop.
    crop.height = whole.height - crop.y;
    fl_shape shape = {crop.width, crop.height, 4, FL_U8};
    uint8_t *pixels = fl_arena_take(arena, fl_shape_bytes(shape));
    if (!pixels) return FL_NO_MEMORY;
    fl_webp_job job = {
        .output = {FL_WEBP_RGBA, .is_callers = true, pixels, 4 * crop.width, fl_shape_bytes(shape)},
        .options = {.crops = true, crop.x, crop.y, crop.width, crop.height},
    };
    int code = fl_libwebp.decode(picture->bytes.data, picture->bytes.size, &job);
    if (code) return code == FL_WEBP_OUT_OF_MEMORY ? FL_NO_MEMORY : FL_UNSUPPORTED;
    fl_image decoded = fl_image_over(pixels, shape, true);
    decoded.channels = 3;
    part.x -= crop.x, part.y -= crop.y;
    *image = fl_image_part(&decoded, part);
    return FL_OK;
}

const fl_codec fl_webp_codec = {open_webp, decode_webp, NULL};
