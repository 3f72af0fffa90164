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

// For as much of an image as is decoded at once. Every four bands count as a pixel.
static inline fl_status fl_check_values(fl_size size, int bands, const fl_limits *limits,
                                        fl_error *error) {
    if ((double)size.width * size.height * bands <= 4.0 * limits->pixels) return FL_OK;
    return fl_fail(error, FL_BAD_FILE,
                   "%d bands of %dx%d are past the limit pixels=%lld, at four bands a pixel", bands,
                   size.width, size.height, (long long)limits->pixels);
}
