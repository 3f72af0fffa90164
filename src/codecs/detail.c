#include "codecs/detail.h"

#include <math.h>

enum { ENOUGH_LEVELS = 32, MANY_VALUES = 256 };
enum { CODEC_NOISE = 8 }; // levels by which a lossy format may blur one colour

static int colours_of(const fl_image *image) { return (image->channels - 1) | 1; }

static int count_levels(const fl_image *bytes) {
    bool seen[256] = {0};
    int count = 0;
    for (int y = 0; y < bytes->height && count < ENOUGH_LEVELS; y++) {
        for (int c = 0; c < colours_of(bytes); c++) {
            const uint8_t *row = fl_row(bytes, c, y);
            for (int x = 0; x < bytes->width; x++)
                if (!seen[row[x]]) seen[row[x]] = true, count++;
        }
    }
    return count;
}

bool fl_has_few_levels(const fl_image *bytes) { return count_levels(bytes) < ENOUGH_LEVELS; }

typedef struct {
    int count; // up to one more than MANY_VALUES
    double lowest, highest;
} value_range;

static value_range range_of(const fl_image *stored) {
    enum { SLOT_BITS = 10 };
    uint64_t slots[1 << SLOT_BITS] = {0}; // a value plus 1
    value_range range = {0, INFINITY, 0};
    for (int row = 0; row < colours_of(stored) * stored->height; row++) {
        const void *values = fl_row(stored, row / stored->height, row % stored->height);
        for (int x = 0; x < stored->width; x++) {
            uint32_t value = stored->dtype == FL_U16 ? ((const uint16_t *)values)[x]
                                                     : ((const uint32_t *)values)[x];
            if (value < range.lowest) range.lowest = value;
            if (value > range.highest) range.highest = value;
            if (range.count > MANY_VALUES) continue;
            unsigned at = value * 2654435761u >> (32 - SLOT_BITS);
            while (slots[at] && slots[at] - 1 != value) at = (at + 1) % (1 << SLOT_BITS);
            if (!slots[at]) slots[at] = value + 1ull, range.count++;
        }
    }
    return range;
}

fl_status fl_check_range(const fl_image *stored, const fl_image *bytes, fl_error *error) {
    int levels = count_levels(bytes);
    if (levels >= ENOUGH_LEVELS) return FL_OK;
    value_range range = range_of(stored);
    // An 8-bit picture in a deeper file has no more than 256 values, and comes out black.
    bool goes_black = range.highest <= 255 && range.count >= ENOUGH_LEVELS && levels <= 2;
    if (range.count <= MANY_VALUES && !goes_black) return FL_OK;
    return fl_fail(error, FL_NEEDS_MODE,
                   "its values lie in the narrow range %.0f..%.0f of %s, and would keep only %d "
                   "level%s as 8-bit RGB: pass mode='unchanged' to keep them, or mode='RGB' to "
                   "scale them all the same",
                   range.lowest, range.highest, fl_dtypes[stored->dtype].name, levels,
                   levels == 1 ? "" : "s");
}

// The most that a channel varies by, or any number from `enough` up.
static int spread_of(const fl_image *bytes, int first, int count, int enough) {
    uint8_t lowest[] = {255, 255, 255}, highest[3] = {0};
    int spread = 0;
    for (int y = 0; y < bytes->height && spread < enough; y++) {
        for (int c = 0; c < count; c++) {
            const uint8_t *value = fl_row(bytes, first + c, y);
            uint8_t low = lowest[c], high = highest[c];
            for (int x = 0; x < bytes->width; x++, value += bytes->pixel_stride)
                low = *value < low ? *value : low, high = *value > high ? *value : high;
            lowest[c] = low, highest[c] = high;
            spread = fl_max(spread, high - low);
        }
    }
    return spread;
}

bool fl_has_one_colour(const fl_image *bytes) {
    return spread_of(bytes, 0, colours_of(bytes), CODEC_NOISE) < CODEC_NOISE;
}

bool fl_is_opaque(const fl_image *bytes) {
    int alpha = bytes->channels - 1;
    return *fl_row(bytes, alpha, 0) == 255 && !spread_of(bytes, alpha, 1, 1);
}

fl_status fl_check_alpha(const fl_image *bytes, fl_error *error) {
    if (!fl_has_one_colour(bytes) ||
        spread_of(bytes, bytes->channels - 1, 1, CODEC_NOISE) < CODEC_NOISE)
        return FL_OK;
    return fl_fail(error, FL_NEEDS_MODE,
                   "its drawing lies in the alpha channel alone, and would be one flat colour as "
                   "RGB: pass a background= such as 'white' to draw it on, or mode='RGBA'");
}
