#include "codecs/png/metadata.h"

#include <ctype.h>

#include "codecs/inflate.h"
#include "codecs/png/chunks.h"

enum { MOST_INFLATED = 1 << 20 }; // as in Pillow

// What follows the first `mark`; nothing if there is none.
static fl_bytes after(fl_bytes bytes, char mark) {
    const uint8_t *found = bytes.size ? memchr(bytes.data, mark, bytes.size) : NULL;
    return found ? fl_skip(bytes, (size_t)(found - bytes.data) + 1) : (fl_bytes){0};
}

// Leaves nothing of a damaged chunk.
static fl_status unpack_text(fl_bytes *chunk, fl_arena *arena) {
    fl_bytes body = *chunk, text = after(body, 0);
    *chunk = (fl_bytes){0};
    if (text.size < 2) return FL_OK;
    bool is_packed = fl_chunk_is(body, "zTXt");
    if (is_packed) text = fl_skip(text, 1);
    if (fl_chunk_is(body, "iTXt"))
        is_packed = text.data[0],
        text = after(after(fl_skip(text, 2), 0), 0); // its language and title
    if (!is_packed || !text.size) return *chunk = text, FL_OK;
    uint8_t *inflated = fl_arena_take(arena, MOST_INFLATED);
    if (!inflated) return FL_NO_MEMORY;
    size_t size;
    if (fl_inflate(text, true, inflated, MOST_INFLATED, &size)) *chunk = (fl_bytes){inflated, size};
    return FL_OK;
}

// ImageMagick writes three lines, and then the bytes in hexadecimal.
static fl_status read_raw_profile(fl_bytes chunk, fl_arena *arena, fl_bytes *exif) {
    FL_TRY(unpack_text(&chunk, arena));
    fl_bytes text = after(after(after(chunk, '\n'), '\n'), '\n');
    uint8_t *bytes = fl_arena_take(arena, text.size / 2 + 1);
    if (!bytes) return FL_NO_MEMORY;
    size_t digits = 0;
    for (size_t at = 0; at < text.size; at++) {
        int digit = text.data[at];
        if (isspace(digit)) continue;
        if (!isxdigit(digit)) return FL_OK;
        int value = (digit & 15) + (digit > '9' ? 9 : 0);
        bytes[digits / 2] = (uint8_t)(digits % 2 ? bytes[digits / 2] | value : value << 4);
        digits++;
    }
    *exif = (fl_bytes){bytes, digits / 2};
    return FL_OK;
}

fl_status fl_read_png_metadata(fl_picture *picture) {
    fl_bytes exif = {0}, profile = {0}, xmp = {0};
    int64_t text_bytes = 0;
    for (fl_bytes rest = fl_skip(picture->bytes, FL_PNG_SIGNATURE_BYTES), body;
         fl_next_chunk(&rest, &body) && !fl_chunk_is(body, "IEND");) {
        if (fl_chunk_is(body, "eXIf")) exif = body;
        if (fl_chunk_is(body, "acTL") && body.size >= 8)
            picture->traits.pages = fl_max((int)(fl_big_endian(body.data, 4) & INT32_MAX), 1);
        if (!fl_chunk_is(body, "tEXt") && !fl_chunk_is(body, "zTXt") && !fl_chunk_is(body, "iTXt"))
            continue;
        text_bytes += (int64_t)body.size;
        if (fl_chunk_is(body, "tEXt") && FL_STARTS_WITH(body, "exif\0")) exif = after(body, 0);
        if (FL_STARTS_WITH(body, "Raw profile type exif\0")) profile = body;
        if (FL_STARTS_WITH(body, "XML:com.adobe.xmp\0")) xmp = body;
    }
    FL_TRY(fl_check_limit(text_bytes, picture->limits->png_text_bytes, "png_text_bytes",
                          picture->error));
    if (!exif.data && profile.data) FL_TRY(read_raw_profile(profile, picture->arena, &exif));
    FL_TRY(unpack_text(&xmp, picture->arena));
    picture->traits.orientation = fl_orientation(exif, xmp);
    return FL_OK;
}
