// The ops that look at boxes: clamping, sanitising, their format, and the crop that must overlap
// one.
#include <math.h>

#include "ops/geometry.h"
#include "steps/marks.h"

#define FOR_EACH_BOX(box, draft)                                                                   \
    for (const fl_marks *marks = draft->marks; marks < draft->marks + draft->marks_count; marks++) \
        for (fl_mark *box = marks->each; marks->are_boxes && box < marks->each + marks->count;     \
             box++)

FL_OP(clamp_boxes, 0) {
    FOR_EACH_BOX(box, draft) fl_clamp_box(box, draft->size);
    return FL_OK;
}

FL_OP(tidy_boxes, 0, least_side, least_area) {
    FOR_EACH_BOX(box, draft) {
        // In single precision, as the batch has them: a sum may be a hair outside in doubles.
        float left = (float)box->x, top = (float)box->y, right = (float)box->right,
              bottom = (float)box->bottom;
        bool is_inside = left >= 0 && top >= 0 && right <= (float)draft->size.width &&
                         bottom <= (float)draft->size.height;
        bool is_large = fminf(right - left, bottom - top) >= args->least_side &&
                        (right - left) * (bottom - top) >= args->least_area;
        if (!(is_inside && is_large)) box->is_kept = 0;
    }
    return FL_OK;
}

// The core keeps corners throughout, so this only leaves a note.
FL_OP(box_format, 0, format) {
    for (int i = 0; i < draft->marks_count; i++) draft->marks[i].header->format = args->format;
    return FL_OK;
}

static bool has_centre_in(const fl_mark *box, fl_rect part) {
    double x = (box->x + box->right) / 2, y = (box->y + box->bottom) / 2;
    return box->is_kept && x > part.x && x < part.x + part.width && y > part.y &&
           y < part.y + part.height;
}

// The best intersection over union among boxes centred in `part`; -1 if there are none.
static double best_overlap(const fl_marks *boxes, fl_rect part) {
    double best = -1;
    for (const fl_mark *box = boxes->each; box < boxes->each + boxes->count; box++) {
        if (!has_centre_in(box, part)) continue;
        double shared = (fmin(box->right, part.x + part.width) - fmax(box->x, part.x)) *
                        (fmin(box->bottom, part.y + part.height) - fmax(box->y, part.y));
        double area = (box->right - box->x) * (box->bottom - box->y);
        best = fmax(best, shared / (area + (double)part.width * part.height - shared));
    }
    return best;
}

static bool try_crop(const double scale[2], const double aspect[2], fl_rng *rng, fl_size size,
                     fl_rect *part) {
    part->width = (int)(size.width * fl_uniform(rng, scale[0], scale[1]));
    part->height = (int)(size.height * fl_uniform(rng, scale[0], scale[1]));
    part->x = (int)((size.width - part->width) * fl_uniform(rng, 0, 1));
    part->y = (int)((size.height - part->height) * fl_uniform(rng, 0, 1));
    return part->width && part->height && part->width >= aspect[0] * part->height &&
           part->width <= aspect[1] * part->height;
}

FL_RANDOM_OP(iou_crop, FL_OP_MOVES_PIXELS, scale[2], aspect[2], trials, least_overlaps[]) {
    enum { MOST_ROUNDS = 100 }; // where no overlap can be met, and none of them is 1
    const fl_marks *boxes = NULL;
    for (int i = draft->marks_count - 1; i >= 0; i--)
        if (draft->marks[i].are_boxes) boxes = &draft->marks[i];
    for (int round = 0; boxes && boxes->count && round < MOST_ROUNDS; round++) {
        double least = args->least_overlaps[fl_below(rng, fl_list_length(op))];
        if (least >= 1) break;
        for (int trial = 0; trial < args->trials; trial++) {
            fl_rect part;
            if (!try_crop(args->scale, args->aspect, rng, draft->size, &part) ||
                best_overlap(boxes, part) < least)
                continue;
            for (fl_mark *box = boxes->each; box < boxes->each + boxes->count; box++)
                if (!has_centre_in(box, part)) *box = (fl_mark){.is_kept = box->is_kept};
            return fl_add_crop(draft, part);
        }
    }
    return FL_OK;
}
