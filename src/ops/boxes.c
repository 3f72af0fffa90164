// The ops that look at boxes: clamping, sanitising, and the crop that must overlap one.
#include <math.h>

#include "ops/geometry.h"
#include "steps/marks.h"

// least side, least area; or no args, to clamp instead
static fl_status draw_tidy_boxes(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    for (int field = 0; field < draft->marks_count; field++) {
        const fl_marks *marks = &draft->marks[field];
        for (fl_mark *box = marks->each; marks->are_boxes && box < marks->each + marks->count;
             box++) {
            if (!op->arg_count) {
                fl_clamp_box(box, draft->size);
                continue;
            }
            // In single precision, as the batch has them: a sum may be a hair outside in doubles.
            float left = (float)box->x, top = (float)box->y, right = (float)box->right,
                  bottom = (float)box->bottom;
            bool is_inside = left >= 0 && top >= 0 && right <= (float)draft->size.width &&
                             bottom <= (float)draft->size.height;
            bool is_large = fminf(right - left, bottom - top) >= op->args[0] &&
                            (right - left) * (bottom - top) >= op->args[1];
            if (!(is_inside && is_large)) box->is_kept = 0;
        }
    }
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

static bool try_crop(const double *args, fl_rng *rng, fl_size size, fl_rect *part) {
    part->width = (int)(size.width * fl_uniform(rng, args[0], args[1]));
    part->height = (int)(size.height * fl_uniform(rng, args[0], args[1]));
    part->x = (int)((size.width - part->width) * fl_uniform(rng, 0, 1));
    part->y = (int)((size.height - part->height) * fl_uniform(rng, 0, 1));
    return part->width && part->height && part->width >= args[2] * part->height &&
           part->width <= args[3] * part->height;
}

// scale low, high, aspect low, high, trials, then the least overlaps to choose from
static fl_status draw_iou_crop(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    enum { MOST_ROUNDS = 100 }; // where no overlap can be met, and none of them is 1
    const fl_marks *boxes = NULL;
    for (int i = draft->marks_count - 1; i >= 0; i--)
        if (draft->marks[i].are_boxes) boxes = &draft->marks[i];
    for (int round = 0; boxes && boxes->count && round < MOST_ROUNDS; round++) {
        double least = op->args[5 + fl_below(rng, op->arg_count - 5)];
        if (least >= 1) break;
        for (int trial = 0; trial < op->args[4]; trial++) {
            fl_rect part;
            if (!try_crop(op->args, rng, draft->size, &part) || best_overlap(boxes, part) < least)
                continue;
            for (fl_mark *box = boxes->each; box < boxes->each + boxes->count; box++)
                if (!has_centre_in(box, part)) *box = (fl_mark){.is_kept = box->is_kept};
            return fl_add_crop(draft, part);
        }
    }
    return FL_OK;
}

const fl_op_kind fl_op_tidy_boxes = {"tidy_boxes", .draw = draw_tidy_boxes};
const fl_op_kind fl_op_iou_crop = {"iou_crop", .draw = draw_iou_crop};
