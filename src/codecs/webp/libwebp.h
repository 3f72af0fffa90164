// As much of libwebp's decoding interface as we use. The library is the one that Pillow has loaded,
// which comes without headers. It refuses a caller whose major version is not its own.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { FL_WEBP_ABI = 0x0208, FL_WEBP_RGBA = 1 };

typedef struct {
    int width, height, has_alpha;
    uint32_t others[7];
} fl_webp_features;

typedef struct {
    fl_webp_features features;
    struct {
        int layout, width, height, is_callers;
        uint8_t *pixels;
        int stride;
        size_t size;
        uint64_t others[10];
    } output;
    struct {
        int skips_filter, repeats_chroma;
        int crops, x, y, width, height;
        uint32_t others[12];
    } options;
} fl_webp_job;

// Both return 0 for success. Other codes say little: damage may be reported as a lack of memory.
typedef struct {
    int (*get_features)(const uint8_t *data, size_t size, fl_webp_features *features, int abi);
    int (*decode)(const uint8_t *data, size_t size, fl_webp_job *job);
} fl_webp_library;
