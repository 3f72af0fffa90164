// The orientation in a file's metadata, found where Pillow's exif_transpose finds it.
#pragma once

#include "base/file.h"

// 1 to 8. EXIF, with or without its "Exif\0\0" prefix, comes before XMP. Either may be empty, and a
// missing or damaged tag counts as 1, upright.
int fl_orientation(fl_bytes exif, fl_bytes xmp);

static inline int fl_valid_orientation(uint64_t tag) { return tag >= 1 && tag <= 8 ? (int)tag : 1; }

static inline uint32_t fl_big_endian(const uint8_t *bytes, int count) {
    uint32_t value = 0;
    for (int i = 0; i < count; i++) value = value << 8 | bytes[i];
    return value;
}
