#include "ops/step.h"

#include <string.h>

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
    if (!step.out.width) step.out = step.in;
    draft->size = step.out;
    draft->steps[draft->count++] = step;
    return FL_OK;
}
