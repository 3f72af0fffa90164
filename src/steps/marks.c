#include "steps/marks.h"

#include <math.h>

void fl_clamp_box(fl_mark *box, fl_size size) {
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
    fl_point shift = step->box_shift;
    box->x = fmin(fmin(a.x, b.x), fmin(c.x, d.x)) + shift.x;
    box->y = fmin(fmin(a.y, b.y), fmin(c.y, d.y)) + shift.y;
    box->right = fmax(fmax(a.x, b.x), fmax(c.x, d.x)) + shift.x;
    box->bottom = fmax(fmax(a.y, b.y), fmax(c.y, d.y)) + shift.y;
    if (step->kind->clamps_boxes) fl_clamp_box(box, step->out);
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
    if (step->kind->prepare_move) FL_TRY(step->kind->prepare_move(step, draft->arena));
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
