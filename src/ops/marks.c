#include "ops/marks.h"

#include <math.h>

#include "ops/geometry.h"
#include "ops/warp.h"

static void clamp_box(fl_mark *box, fl_size size) {
    box->x = fmin(fmax(box->x, 0), size.width);
    box->y = fmin(fmax(box->y, 0), size.height);
    box->right = fmin(fmax(box->right, 0), size.width);
    box->bottom = fmin(fmax(box->bottom, 0), size.height);
}

// To the upright box round its corners.
static void move_box(const fl_step *step, fl_mark *box) {
    fl_point a = step->kind->move(step, (fl_point){box->x, box->y});
    fl_point b = step->kind->move(step, (fl_point){box->right, box->y});
    fl_point c = step->kind->move(step, (fl_point){box->x, box->bottom});
    fl_point d = step->kind->move(step, (fl_point){box->right, box->bottom});
    fl_point shift = step->kind == &fl_warp_step ? step->warp.box_shift : (fl_point){0};
    box->x = fmin(fmin(a.x, b.x), fmin(c.x, d.x)) + shift.x;
    box->y = fmin(fmin(a.y, b.y), fmin(c.y, d.y)) + shift.y;
    box->right = fmax(fmax(a.x, b.x), fmax(c.x, d.x)) + shift.x;
    box->bottom = fmax(fmax(a.y, b.y), fmax(c.y, d.y)) + shift.y;
    if (!step->kind->reflects && step->kind != &fl_resize_step) clamp_box(box, step->out);
}

static void move_keypoint(const fl_step *step, fl_mark *point) {
    fl_point moved = step->kind->move(step, (fl_point){point->x, point->y});
    point->x = moved.x, point->y = moved.y;
    if (!(moved.x >= 0 && moved.x <= step->out.width && moved.y >= 0 &&
          moved.y <= step->out.height))
        point->is_kept = 0;
}

fl_status fl_move_marks(const fl_draft *draft, const fl_step *step) {
    if (!step->kind->move) return FL_OK;
    if (step->kind == &fl_warp_step && step->warp.displacement)
        FL_TRY(fl_make_displacement(step->warp.displacement, step->in, draft->arena));
    for (const fl_marks *marks = draft->marks; marks < draft->marks + draft->marks_count; marks++) {
        if (step->kind->reflects) marks->header->is_mirrored = !marks->header->is_mirrored;
        for (int i = 0; i < marks->count; i++)
            (marks->are_boxes ? move_box : move_keypoint)(step, &marks->each[i]);
    }
    return FL_OK;
}

void fl_scale_marks(const fl_marks *marks, double x, double y) {
    for (fl_mark *mark = marks->each; mark < marks->each + marks->count; mark++)
        mark->x *= x, mark->right *= x, mark->y *= y, mark->bottom *= y;
}

// least side, least area; or no args, to clamp instead
static fl_status draw_tidy_boxes(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    for (int field = 0; field < draft->marks_count; field++) {
        const fl_marks *marks = &draft->marks[field];
        for (fl_mark *box = marks->each; marks->are_boxes && box < marks->each + marks->count;
             box++) {
            if (!op->arg_count) {
                clamp_box(box, draft->size);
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
