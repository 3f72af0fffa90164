// What a file may ask of the decoders. Each is checked before the memory or the time is spent.
#pragma once

#include "base/image.h"

typedef struct {
    int64_t pixels, file_bytes, progressive_scans, png_text_bytes;
} fl_limits;

static inline fl_status fl_check_pixels(int64_t width, int64_t height, const fl_limits *limits,
                                        fl_error *error) {
    if (width * height <= limits->pixels) return fl_check_size(width, height, FL_BAD_FILE, error);
    return fl_fail(error, FL_BAD_FILE, "an image of %lldx%lld is past the limit pixels=%lld",
                   (long long)width, (long long)height, (long long)limits->pixels);
}
