#include "codecs/soundness.h"

#include "codecs/inflate.h"
#include "codecs/jpeg/markers.h"
#include "codecs/png/chunks.h"

static fl_soundness check_jpeg(fl_bytes rest) {
    for (int marker = 0; marker != FL_SOS;) {
        if (rest.size < 4 || rest.data[0] != 0xff) return FL_UNSOUND;
        marker = rest.data[1];
        size_t length = marker == 0xff ? 1 : 2 + fl_big_endian(rest.data + 2, 2);
        if (length > rest.size) return FL_UNSOUND;
        rest = fl_skip(rest, length);
    }
    int64_t scans;
    fl_error error;
    return fl_check_jpeg_end(rest, &scans, &error) == FL_OK ? FL_SOUND : FL_UNSOUND;
}

// Pillow parses the chunks after the pixels while it decodes, and any other may make it fail.
static bool is_plain_note(fl_bytes body) {
    return fl_chunk_is(body, "tEXt") || fl_chunk_is(body, "tIME") || fl_chunk_is(body, "eXIf");
}

static fl_soundness check_png(fl_bytes rest) {
    bool has_pixels = false, has_trailer = false;
    for (fl_bytes body; fl_next_chunk(&rest, &body);) {
        if (fl_crc32(body.data - 4, body.size + 4) != fl_big_endian(body.data + body.size, 4))
            break;
        if (fl_chunk_is(body, "IEND"))
            return !has_pixels ? FL_UNSOUND : has_trailer ? FL_SOUND_WITH_TRAILER : FL_SOUND;
        bool is_pixels = fl_chunk_is(body, "IDAT");
        if ((is_pixels && has_trailer) || fl_chunk_is(body, "acTL")) break;
        if (has_pixels && !is_pixels && !is_plain_note(body)) break;
        has_trailer |= has_pixels && !is_pixels;
        has_pixels |= is_pixels;
    }
    return FL_UNSOUND;
}

fl_soundness fl_check_soundness(fl_bytes file) {
    if (FL_STARTS_WITH(file, "\xff\xd8\xff")) return check_jpeg(fl_skip(file, 2));
    if (FL_STARTS_WITH(file, "\x89PNG\r\n\x1a\n"))
        return check_png(fl_skip(file, FL_PNG_SIGNATURE_BYTES));
    return FL_UNCHECKED;
}
