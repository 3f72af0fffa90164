#include "engine/survey.h"

#include <math.h>
#include <string.h>

#include "steps/copy.h"

void fl_survey_picture(const fl_picture *picture, fl_survey *survey) {
    survey->shape = picture->shape;
    survey->traits = picture->traits;
    size_t size = picture->bytes.size;
    if (!size) return;
    survey->content = fl_stamp_bytes(picture->bytes);
    memcpy(survey->head, picture->bytes.data,
           size < sizeof survey->head ? size : sizeof survey->head);
}

// Inlined, so that the compiler vectorises a stride of 1.
static inline void add_run(const uint8_t *values, ptrdiff_t stride, int count, double *sum,
                           double *square) {
    uint32_t run_sum = 0, run_square = 0;
    for (int x = 0; x < count; x++) {
        int16_t value = values[x * stride];
        run_sum += (uint32_t)value;
        run_square += (uint32_t)(value * value);
    }
    *sum += run_sum;
    *square += run_square;
}

static void add_bytes(const fl_image *photo, fl_survey *survey) {
    enum { RUN = 1 << 15 }; // whose squares fit in 32 bits
    ptrdiff_t stride = photo->pixel_stride;
    for (int row = 0; row < photo->channels * photo->height; row++) {
        int c = row % photo->channels;
        survey->counts[c] += photo->width;
        for (int x = 0; x < photo->width; x += RUN) {
            const uint8_t *values = fl_row(photo, c, row / photo->channels) + x * stride;
            int count = fl_min(RUN, photo->width - x);
            if (stride == 1)
                add_run(values, 1, count, &survey->sums[c], &survey->squares[c]);
            else
                add_run(values, stride, count, &survey->sums[c], &survey->squares[c]);
        }
    }
}

static fl_status add_wider(const fl_image *photo, fl_arena *arena, fl_survey *survey) {
    fl_image row;
    double *values = FL_TAKE(arena, double, photo->width);
    if (!values) return FL_NO_MEMORY;
    FL_TRY(fl_image_take(arena, (fl_shape){photo->width, 1, photo->channels, photo->dtype}, &row));
    for (int y = 0; y < photo->height; y++) {
        fl_image from = fl_image_part(photo, (fl_rect){0, y, photo->width, 1});
        fl_copy_image(&from, &row);
        for (int c = 0; c < row.channels; c++) {
            fl_read_doubles(fl_row(&row, c, 0), row.dtype, values, (size_t)row.width);
            double count = 0, sum = 0, square = 0;
            for (int x = 0; x < row.width; x++)
                if (isfinite(values[x])) count++, sum += values[x], square += values[x] * values[x];
            survey->counts[c] += count, survey->sums[c] += sum, survey->squares[c] += square;
        }
    }
    return FL_OK;
}

fl_status fl_survey_pixels(const fl_image *photo, fl_arena *arena, fl_survey *survey) {
    survey->loaded = fl_shape_of(photo);
    if (photo->channels > FL_SURVEYED_BANDS) return FL_OK;
    return photo->dtype == FL_U8 ? (add_bytes(photo, survey), FL_OK)
                                 : add_wider(photo, arena, survey);
}
