#pragma once

#include "base/file.h"

// The orientation (1 to 8) in an EXIF block, with or without its "Exif\0\0" prefix. A missing or
// damaged tag counts as 1, upright.
int fl_exif_orientation(fl_bytes exif);

static inline uint32_t fl_big_endian(const uint8_t *bytes, int count) {
    uint32_t value = 0;
    for (int i = 0; i < count; i++) value = value << 8 | bytes[i];
    return value;
}
