// Facts about one input, gathered in place of a result.
#pragma once

#include "codecs/codec.h"

enum { FL_SURVEYED_BANDS = 32 };

typedef struct {
    fl_shape shape; // as stored
    fl_traits traits;
    fl_stamp content; // of the encoded bytes; all zero for pixels
    uint8_t head[132];
    char warning[FL_WARNING_BYTES];
    bool loses_transparency;

    fl_shape loaded;
    // Of its channels' finite values, unless it has more channels than these.
    double counts[FL_SURVEYED_BANDS], sums[FL_SURVEYED_BANDS], squares[FL_SURVEYED_BANDS];
} fl_survey;

void fl_survey_picture(const fl_picture *picture, fl_survey *survey);
fl_status fl_survey_pixels(const fl_image *photo, fl_arena *arena, fl_survey *survey);
