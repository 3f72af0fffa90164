// Walking a PNG's chunks.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "codecs/exif.h"

enum { FL_PNG_SIGNATURE_BYTES = 8, FL_CHUNK_FRAME_BYTES = 12 };

// Takes the next whole chunk off `rest`. Its type is the four bytes before `body`, and its
// checksum the four after.
static inline bool fl_next_chunk(fl_bytes *rest, fl_bytes *body) {
    if (rest->size < FL_CHUNK_FRAME_BYTES) return false;
    *body = (fl_bytes){rest->data + 8, fl_big_endian(rest->data, 4)};
    if (body->size > rest->size - FL_CHUNK_FRAME_BYTES) return false;
    *rest = fl_skip(*rest, body->size + FL_CHUNK_FRAME_BYTES);
    return true;
}

static inline bool fl_chunk_is(fl_bytes body, const char *type) {
    return !memcmp(body.data - 4, type, 4);
}
