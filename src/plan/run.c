// Running a plan. Rowwise steps wait until their result is needed, then share one pass in strips.
#include "kernels/kernels.h"
#include "steps/copy.h"
#include "plan/plan.h"

enum { STRIP_PIXELS = 4096 }; // a few strips fit in the first-level cache

typedef struct {
    const fl_step *step;
    fl_rect from, to;
} waiting_step;

typedef struct {
    fl_scratch *scratch;
    int held;       // which of the scratch's passes holds `image`
    fl_image image; // before the waiting steps
    waiting_step *waiting;
    int waiting_count;
} runner;

void fl_free_scratch(fl_scratch *scratch) {
    fl_arena_free(&scratch->sample);
    fl_arena_free(&scratch->passes[0]);
    fl_arena_free(&scratch->passes[1]);
}

static fl_shape shape_after(const fl_step *step, fl_rect rect) {
    return (fl_shape){rect.width, rect.height, step->channels, step->dtype};
}

static fl_status run_kind(const fl_step *step, const fl_pass *pass) {
    if (!step->keeps_alpha) return step->kind->run(step, pass);
    fl_pass colours = *pass;
    fl_image from = fl_plane(pass->from, --colours.from.channels);
    fl_image to = fl_plane(pass->to, --colours.to.channels);
    fl_rect same = {pass->to_rect.x - pass->from_rect.x, pass->to_rect.y - pass->from_rect.y,
                    to.width, to.height};
    from = fl_image_part(&from, same);
    fl_copy_image(&from, &to);
    return step->kind->run(step, &colours);
}

// Starts a pass from the current image, to `result` or else to new scratch memory.
static fl_status begin_pass(runner *self, fl_shape shape, const fl_image *result, fl_pass *pass) {
    self->held = !self->held;
    *pass = (fl_pass){.from = self->image, .scratch = &self->scratch->passes[self->held]};
    fl_arena_reset(pass->scratch);
    if (result)
        pass->to = *result;
    else
        FL_TRY(fl_image_take(pass->scratch, shape, &pass->to));
    self->image = pass->to;
    return FL_OK;
}

static fl_status run_strip(const runner *self, const fl_pass *whole, uint8_t *const buffers[2],
                           int top, int rows) {
    fl_rect strip = {0, top, whole->to.width, rows};
    fl_pass pass = {.to = fl_image_part(&whole->from, strip), .scratch = whole->scratch};
    for (int i = 0; i < self->waiting_count; i++) {
        const waiting_step *next = &self->waiting[i];
        pass.from = pass.to;
        pass.from_rect = (fl_rect){next->from.x, next->from.y + top, strip.width, rows};
        pass.to_rect = (fl_rect){next->to.x, next->to.y + top, strip.width, rows};
        pass.to = i + 1 == self->waiting_count
                      ? fl_image_part(&whole->to, strip)
                      : fl_image_over(buffers[i % 2], shape_after(next->step, strip), false);
        FL_TRY(run_kind(next->step, &pass));
    }
    return FL_OK;
}

static fl_status run_waiting(runner *self, const fl_image *result) {
    if (!self->waiting_count) return FL_OK;
    const waiting_step *last = &self->waiting[self->waiting_count - 1];
    fl_pass whole;
    FL_TRY(begin_pass(self, shape_after(last->step, last->to), result, &whole));

    int height = whole.to.height;
    int rows = self->waiting_count == 1 ? height : fl_max(STRIP_PIXELS / whole.to.width, 1);
    size_t most = 0;
    for (const waiting_step *next = self->waiting; next < last; next++) {
        size_t bytes =
            fl_shape_bytes(shape_after(next->step, (fl_rect){0, 0, whole.to.width, rows}));
        if (bytes > most) most = bytes;
    }
    uint8_t *buffers[] = {fl_arena_take(whole.scratch, most), fl_arena_take(whole.scratch, most)};
    if (!buffers[0] || !buffers[1]) return FL_NO_MEMORY;
    for (int top = 0; top < height; top += rows)
        FL_TRY(run_strip(self, &whole, buffers, top, fl_min(rows, height - top)));
    self->waiting_count = 0;
    return FL_OK;
}

// `result` is where the step may write, if it is the last.
static fl_status run_step(runner *self, fl_step *step, fl_rect from, fl_rect to,
                          const fl_image *result) {
    const fl_step_kind *kind = step->kind;
    if (kind->measure) {
        FL_TRY(run_waiting(self, NULL));
        fl_image colours = fl_planes(self->image, 0, self->image.channels - step->keeps_alpha);
        FL_TRY(kind->measure(step, &colours, &self->scratch->sample));
        self->image = fl_image_part(&self->image, from = to);
    }
    if (kind->rowwise) {
        self->waiting[self->waiting_count++] = (waiting_step){step, from, to};
        return FL_OK;
    }
    if (!kind->view && !kind->run) return FL_OK;
    FL_TRY(run_waiting(self, NULL));
    if (kind->view) return self->image = kind->view(self->image), FL_OK;
    fl_pass pass;
    FL_TRY(begin_pass(self, shape_after(step, to), result, &pass));
    pass.from_rect = from;
    pass.to_rect = to;
    return run_kind(step, &pass);
}

fl_status fl_run_plan(const fl_plan *plan, fl_image source, const fl_image *result,
                      fl_scratch *scratch) {
    runner self = {scratch, 0, source, FL_TAKE(&scratch->sample, waiting_step, plan->count + 2), 0};
    if (!self.waiting) return FL_NO_MEMORY;
    const fl_rect *needed = plan->needed;
    fl_step copy_in = {&fl_copy_step, .channels = source.channels, .dtype = source.dtype};
    fl_step copy_out = {&fl_copy_step, .channels = result->channels, .dtype = result->dtype};
    if (!fl_is_planar(&source)) run_step(&self, &copy_in, needed[0], needed[0], NULL);

    int last = plan->count - 1;
    while (last >= 0 && !plan->steps[last].kind->run && !plan->steps[last].kind->view) last--;
    for (int i = 0; i <= last; i++) {
        bool may_finish = i == last && fl_is_planar(result);
        FL_TRY(
            run_step(&self, &plan->steps[i], needed[i], needed[i + 1], may_finish ? result : NULL));
    }
    if (self.image.data == result->data) return FL_OK;
    if (!self.waiting_count || !fl_is_planar(result))
        run_step(&self, &copy_out, needed[plan->count], needed[plan->count], NULL);
    FL_TRY(run_waiting(&self, result));
    if (result->cold) fl_kernels->end_cold_writes();
    return FL_OK;
}
