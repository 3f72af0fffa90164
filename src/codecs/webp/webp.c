// Still WebP images through libwebp, which colours only the columns that are wanted.
#include "codecs/webp/webp.h"

#include <string.h>

#include "codecs/exif.h"

enum { HEADER_BYTES = 12, CHUNK_HEADER_BYTES = 8, EXTENSION_BYTES = 10 };
enum { HAS_XMP = 0x04, HAS_EXIF = 0x08, HAS_ALPHA = 0x10, FLAGS_OF_A_STILL = 0x3c };
enum { CHROMA_REACH = 2 }; // chroma is smoothed across neighbours, but not across the crop's edge

fl_webp_library fl_libwebp;

static size_t size_of_chunk(const uint8_t *header) {
    return __builtin_bswap32(fl_big_endian(header + 4, 4));
}

static bool is_named(const uint8_t *header, const char *name) { return !memcmp(header, name, 4); }

typedef struct {
    fl_bytes pixels; // with the chunks' headers, and the alpha before them
    fl_bytes exif, xmp;
    bool is_lossy;
} parts;

// False unless it is one still image, in chunks that fill the container.
static bool find_parts(fl_bytes file, parts *found) {
    size_t end = CHUNK_HEADER_BYTES + size_of_chunk(file.data), at = HEADER_BYTES, size;
    const uint8_t *alpha = NULL;
    int flags = -1; // until there is an extension
    for (; end <= file.size && at + CHUNK_HEADER_BYTES <= end; at += size) {
        const uint8_t *chunk = file.data + at;
        fl_bytes body = {chunk + CHUNK_HEADER_BYTES, size_of_chunk(chunk)};
        if ((size = CHUNK_HEADER_BYTES + body.size + body.size % 2) > end - at) return false;
        if (is_named(chunk, "VP8 ") || (is_named(chunk, "VP8L") && !alpha)) {
            if (found->pixels.data) return false;
            const uint8_t *start = alpha ? alpha : chunk;
            found->pixels = (fl_bytes){start, (size_t)(chunk + size - start)};
            found->is_lossy = is_named(chunk, "VP8 ");
            alpha = NULL;
        } else if (is_named(chunk, "VP8X") && at == HEADER_BYTES && body.size == EXTENSION_BYTES) {
            if ((flags = body.data[0]) & ~FLAGS_OF_A_STILL) return false;
        } else if (flags < 0 || alpha || !memcmp(chunk, "VP8", 3) || !memcmp(chunk, "AN", 2)) {
            return false;
        } else if (is_named(chunk, "ALPH")) {
            if (!(flags & HAS_ALPHA)) return false;
            alpha = chunk;
        } else if (is_named(chunk, "EXIF") && flags & HAS_EXIF && !found->exif.data) {
            found->exif = body;
        } else if (is_named(chunk, "XMP ") && flags & HAS_XMP && !found->xmp.data) {
            found->xmp = body;
        }
    }
    return at == end && found->pixels.data && !alpha;
}

static fl_status open_webp(fl_picture *picture) {
    fl_bytes file = picture->bytes;
    fl_webp_features features;
    if (!fl_libwebp.decode || fl_libwebp.get_features(file.data, file.size, &features, FL_WEBP_ABI))
        return FL_UNSUPPORTED;
    FL_TRY(fl_check_pixels(features.width, features.height, picture->limits, picture->error));
    parts *found = picture->state = FL_TAKE(picture->arena, parts, 1);
    if (!found) return FL_NO_MEMORY;
    *found = (parts){0};
    if (!find_parts(file, found)) return FL_UNSUPPORTED;
    picture->shape = (fl_shape){features.width, features.height, features.has_alpha ? 4 : 3, FL_U8};
    picture->traits.orientation = fl_orientation(found->exif, found->xmp);
    picture->traits.is_lossy = found->is_lossy;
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
    // Given more than these, libwebp would read on into the next chunk where the pixels run out.
    fl_bytes coded = ((const parts *)picture->state)->pixels;
    if (fl_libwebp.decode(coded.data, coded.size, &job)) return FL_UNSUPPORTED;
    fl_image decoded = fl_image_over(pixels, shape, true);
    decoded.channels = picture->shape.channels;
    part.x -= crop.x, part.y -= crop.y;
    *image = fl_image_part(&decoded, part);
    return FL_OK;
}

const fl_codec fl_webp_codec = {open_webp, decode_webp, NULL};
