#include "engine/survey.h"

#include <string.h>

void fl_survey_picture(const fl_picture *picture, fl_survey *survey) {
    *survey = (fl_survey){.shape = picture->shape, .orientation = picture->orientation};
    size_t size = picture->bytes.size;
    if (!size) return;
    survey->content = fl_stamp_bytes(picture->bytes);
    memcpy(survey->head, picture->bytes.data,
           size < sizeof survey->head ? size : sizeof survey->head);
}

// Inlined, so that the compiler vectorises a stride of 1.
static inline void add_run(const uint8_t *values, ptrdiff_t stride, int count, uint64_t *sum,
                           uint64_t *square) {
    uint32_t run_sum = 0, run_square = 0;
    for (int x = 0; x < count; x++) {
        int16_t value = values[x * stride];
        run_sum += (uint32_t)value;
        run_square += (uint32_t)(value * value);
    }
    *sum += run_sum;
    *square += run_square;
}

void fl_survey_pixels(const fl_image *photo, fl_survey *survey) {
    enum { RUN = 1 << 15 }; // whose squares fit in 32 bits
    if (photo->dtype != FL_U8 || photo->channels != 3) return;
    ptrdiff_t stride = photo->pixel_stride;
    for (int row = 0; row < 3 * photo->height; row++) {
        int c = row % 3;
        for (int x = 0; x < photo->width; x += RUN) {
            const uint8_t *values = fl_row(photo, c, row / 3) + x * stride;
            int count = fl_min(RUN, photo->width - x);
            if (stride == 1)
                add_run(values, 1, count, &survey->sums[c], &survey->squares[c]);
            else
                add_run(values, stride, count, &survey->sums[c], &survey->squares[c]);
        }
    }
}
