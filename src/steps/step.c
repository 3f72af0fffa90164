#include "steps/step.h"

#include <string.h>

#include "steps/marks.h"

fl_status fl_add_step(fl_draft *draft, fl_step step) {
    if (draft->count == draft->capacity) {
        int capacity = 2 * draft->capacity + 16;
        fl_step *steps = FL_TAKE(draft->arena, fl_step, capacity);
        if (!steps) return FL_NO_MEMORY;
        if (draft->count) memcpy(steps, draft->steps, sizeof *steps * draft->count);
        draft->steps = steps;
        draft->capacity = capacity;
    }
    step.in = draft->size;
    step.is_fixed = !draft->past_fixed;
    if (!step.out.width) step.out = step.in;
    draft->size = step.out;
    draft->steps[draft->count++] = step;
    return draft->marks_count ? fl_move_marks(draft, &step) : FL_OK;
}

fl_rect fl_needs_all(const fl_step *step, fl_rect wanted) {
    (void)wanted;
    return fl_whole(step->in);
}
