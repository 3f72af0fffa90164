// Facts about one input, gathered in place of a result.
#pragma once

#include "codecs/codec.h"

typedef struct {
    fl_shape shape; // as stored
    int orientation;
    fl_stamp content; // of the encoded bytes; all zero for pixels
    uint8_t head[16];
    uint64_t sums[3], squares[3]; // of an 8-bit photo's channels
} fl_survey;

void fl_survey_picture(const fl_picture *picture, fl_survey *survey);
void fl_survey_pixels(const fl_image *photo, fl_survey *survey);
