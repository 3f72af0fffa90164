// The crop step. It costs nothing to run: the steps before it make only the part that is kept.
#include "ops/geometry.h"

static fl_rect needs(const fl_step *step, fl_rect wanted) {
    wanted.x += step->window.x;
    wanted.y += step->window.y;
    return wanted;
}

fl_point fl_move_by_window(const fl_step *step, fl_point point) {
    return (fl_point){point.x - step->window.x, point.y - step->window.y};
}

const fl_step_kind fl_crop_step = {.name = "crop",
                                   .effect = FL_MOVES,
                                   .needs = needs,
                                   .move = fl_move_by_window,
                                   .clamps_boxes = true};

fl_status fl_add_crop(fl_draft *draft, fl_rect part) {
    fl_size size = {part.width, part.height};
    if (fl_same_size(size, draft->size)) return FL_OK;
    return fl_add_step(draft,
                       (fl_step){.kind = &fl_crop_step, .out = size, .window = {part.x, part.y}});
}
