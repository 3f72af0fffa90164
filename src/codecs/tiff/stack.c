#include "codecs/tiff/stack.h"

#include <math.h>
#include <stdlib.h>

enum { FEW_BANDS = 16, MOST_AXES = 8 };

static double number_after(const char *text, const char *name) {
    const char *found = strstr(text, name);
    return found ? (double)strtoll(found + strlen(name), NULL, 10) : 1;
}

static int order_of(const char *text, const double axes[3]) {
    const char *named = strstr(text, "\"axes\": \"");
    if (named) return strncmp(named + 9, "YX", 2) ? FL_BANDS_FIRST : FL_BANDS_LAST;
    bool is_least = axes[2] < axes[0] && axes[2] < axes[1], starts_square = axes[0] == axes[1];
    if (is_least && (axes[2] <= FEW_BANDS || starts_square)) return FL_BANDS_LAST;
    bool looks_last = is_least || (starts_square && axes[0] > FEW_BANDS);
    return looks_last && axes[1] != axes[2] ? FL_BANDS_IN_DOUBT : FL_BANDS_FIRST;
}

fl_stack fl_read_stack(fl_tiff_file *file, fl_tag description, fl_shape page) {
    char text[256] = {0};
    if (fl_check_tiff_range(&(fl_tiff_file){.size = file->size, .error = &(fl_error){0}},
                            description.at, description.count))
        description.count = 0;
    for (size_t i = 0; i + 1 < sizeof text && i < description.count; i++)
        text[i] = (char)fl_tag_value(file, description, i, 0);
    fl_stack stack = {0};
    double pages = 1;
    if (!strncmp(text, "ImageJ=", 7)) {
        pages = number_after(text, "\nimages=");
        stack.is_array = number_after(text, "\nchannels=") > 1;
    } else if (strstr(text, "\"shape\": [")) {
        double axes[MOST_AXES];
        int count = 0;
        for (char *at = strstr(text, "\"shape\": [") + 9;
             count < MOST_AXES && (*at == '[' || *at == ',');)
            pages *= axes[count++] = (double)strtoll(at + 1, &at, 10);
        pages /= (double)page.width * page.height * page.channels;
        stack.is_array = true;
        if (count == 3 && page.channels == 1 && axes[1] == page.height && axes[2] == page.width &&
            pages > 1)
            stack.order = order_of(text, axes);
    }
    // A program that rewrote the pixels may have kept a description that no longer fits.
    stack.pages = pages >= 1 && pages <= INT32_MAX && pages == floor(pages) ? (int64_t)pages : 1;
    return stack;
}
