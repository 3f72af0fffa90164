#include "engine/sample.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "engine/align.h"

static bool has_pixels(const fl_field *field) { return field->role < FL_BOXES; }

typedef struct {
    const fl_recipe *recipe;
    fl_reader *readers;
    fl_lead lead;
    fl_arena *arena;
    fl_failure *failure;
} loading;

static fl_draft new_draft(const fl_sample *sample, fl_size size, fl_arena *arena, fl_error *error) {
    return (fl_draft){.size = size,
                      .key = sample->key,
                      .stages_to_skip = sample->stage,
                      .recorded = sample->recorded,
                      .recorded_count = sample->recorded_count,
                      .view = sample->view,
                      .arena = arena,
                      .error = error};
}

static fl_status gather_marks(const loading *self, const fl_sample *sample, fl_draft *draft) {
    draft->marks = FL_TAKE(self->arena, fl_marks, self->recipe->field_count);
    if (!draft->marks) return FL_NO_MEMORY;
    for (int i = 0; i < self->recipe->field_count; i++) {
        const fl_field *field = &self->recipe->fields[i];
        if (field->role != FL_BOXES && field->role != FL_KEYPOINTS) continue;
        fl_bytes rows = sample->inputs[i].bytes;
        fl_marks_header *header = (fl_marks_header *)rows.data;
        fl_marks *marks = &draft->marks[draft->marks_count++];
        *marks = (fl_marks){header, (fl_mark *)(header + 1), (int)(rows.size / sizeof(fl_mark)) - 1,
                            field->role == FL_BOXES};
        FL_TRY(fl_align_marks(self->lead, field, marks, self->arena, draft->error));
    }
    return FL_OK;
}

static fl_status draw_view(const loading *self, fl_sample *sample, fl_draft *draft) {
    *draft =
        new_draft(sample, fl_upright_size(self->lead.origin), self->arena, &self->failure->error);
    FL_TRY(gather_marks(self, sample, draft));
    FL_TRY(fl_draw(self->recipe->transform, draft));
    for (int i = 0; i < draft->marks_count; i++) {
        draft->marks[i].header->width = draft->size.width;
        draft->marks[i].header->height = draft->size.height;
    }
    sample->paused_at = draft->paused_at;
    return FL_OK;
}

static fl_status load_field(const loading *self, const fl_sample *sample, int index,
                            const fl_draft *drawn, int views) {
    const fl_field *field = &self->recipe->fields[index];
    fl_reader *reader = &self->readers[index];
    self->failure->field = index;
    self->failure->with_lead = true;
    FL_TRY(fl_align_image(self->lead, field, &reader->origin, reader->error));
    fl_size size = fl_upright_size(&reader->origin), lead_size = fl_upright_size(self->lead.origin);
    fl_draft own = new_draft(sample, size, self->arena, reader->error);
    if (!fl_same_size(size, lead_size)) {
        // Photos of unequal sizes may go through a transform that draws nothing, each by itself.
        if (field->role != FL_PHOTO || drawn->past_fixed)
            return fl_unequal_sizes(self->lead, lead_size, size, reader->error);
        FL_TRY(fl_draw(self->recipe->transform, &own));
        drawn = &own;
    }
    self->failure->with_lead = false;
    return fl_read_field(reader, drawn, views, &sample->outputs[index]);
}

static fl_status load(fl_sample *sample, fl_reader *readers, fl_arena *arena, fl_failure *failure) {
    const fl_recipe *recipe = sample->recipe;
    for (int i = 0; i < recipe->field_count; i++)
        if (has_pixels(&recipe->fields[i])) FL_TRY(fl_open_reader(&readers[failure->field = i]));
    failure->field = recipe->lead;
    loading self = {recipe,
                    readers,
                    {&readers[recipe->lead].origin, &recipe->fields[recipe->lead]},
                    arena,
                    failure};
    int views = sample->stage ? 1 : recipe->views;
    fl_draft *drawn = FL_TAKE(arena, fl_draft, views);
    if (!drawn) return FL_NO_MEMORY;
    for (int v = 0; v < views; v++) FL_TRY(draw_view(&self, &sample[v], &drawn[v]));
    for (int i = 0; i < recipe->field_count; i++)
        if (has_pixels(&recipe->fields[i])) FL_TRY(load_field(&self, sample, i, drawn, views));
    return FL_OK;
}

static fl_reader *new_readers(fl_sample *sample, fl_worker *worker) {
    const fl_recipe *recipe = sample->recipe;
    fl_reader *readers = FL_TAKE(&worker->scratch.sample, fl_reader, recipe->field_count);
    for (int i = 0; readers && i < recipe->field_count; i++)
        readers[i] = (fl_reader){
            recipe,
            i,
            &sample->inputs[i],
            sample->stage > 0,
            worker,
            .error = &sample->failure.error,
            .warning = sample->outputs[i].survey ? sample->outputs[i].survey->warning : NULL};
    return readers;
}

fl_reader *fl_fetch_sample(fl_sample *sample, fl_worker *worker) {
    if (sample->is_loaded || sample->call) return NULL;
    fl_arena_reset(&worker->scratch.sample);
    fl_reader *readers = new_readers(sample, worker);
    for (int i = 0; readers && i < sample->recipe->field_count; i++)
        if (fl_read_ahead(&readers[i]) != FL_OK) break; // loading tries again, and reports it
    return readers;
}

static fl_status count_down(fl_sample *call) {
    if (__atomic_fetch_sub(&call->awaited, 1, __ATOMIC_ACQ_REL) == 0) call->call(call->context);
    return FL_OK;
}

fl_status fl_load_sample(fl_sample *sample, fl_reader *fetched, fl_worker *worker) {
    if (sample->is_loaded) return FL_OK;
    sample->is_loaded = true;
    if (sample->call) return count_down(sample);
    const fl_recipe *recipe = sample->recipe;
    fl_failure *failure = &sample->failure;
    failure->field = failure->with_lead = 0;
    fl_arena *arena = &worker->scratch.sample;
    fl_arena_reset(arena);
    fl_reader *readers = fetched ? fetched : new_readers(sample, worker);
    if (!readers) return failure->status = FL_NO_MEMORY;
    for (int i = 0; i < recipe->field_count; i++) readers[i].worker = worker;
    failure->status = load(sample, readers, arena, failure);
    for (int i = 0; i < recipe->field_count; i++) fl_close_reader(&readers[i]);
    bool goes_on = sample->before && failure->status == FL_OK;
    for (int view = 0; goes_on && view < recipe->views; view++)
        goes_on = sample[view].failure.status == FL_OK && !sample[view].outputs->spilled;
    return goes_on ? count_down(sample->before) : failure->status;
}

static pthread_key_t own_worker;

static void free_own_worker(void *worker) {
    fl_free_scratch(&((fl_worker *)worker)->scratch);
    free(worker);
}

__attribute__((constructor)) static void make_key(void) {
    pthread_key_create(&own_worker, free_own_worker);
}

fl_status fl_load_sample_here(fl_sample *sample) {
    fl_worker *worker = pthread_getspecific(own_worker);
    if (!worker && !(worker = calloc(1, sizeof *worker)))
        return sample->failure.status = FL_NO_MEMORY;
    // Out of the slot while in use: the fallback runs Python, which may call back in.
    pthread_setspecific(own_worker, NULL);
    fl_status status = fl_load_sample(sample, NULL, worker);
    fl_worker *nested = pthread_getspecific(own_worker);
    if (nested) free_own_worker(nested);
    pthread_setspecific(own_worker, worker);
    return status;
}

static fl_status foresee(const fl_recipe *recipe, uint64_t key, int view, fl_shape *shapes,
                         fl_arena *arena, fl_error *error) {
    fl_size size = {shapes[recipe->lead].width, shapes[recipe->lead].height};
    fl_draft drawn = new_draft(&(fl_sample){.key = key, .view = view}, size, arena, error);
    FL_TRY(fl_draw(recipe->transform, &drawn));
    if (drawn.paused_at) return fl_fail(error, FL_INVALID, "only Python knows what comes next");
    for (int i = 0; i < recipe->field_count; i++) {
        if (!has_pixels(&recipe->fields[i])) continue;
        fl_plan plan;
        FL_TRY(fl_make_plan(&drawn, &recipe->fields[i], &(fl_origin){shapes[i], .orientation = 1},
                            &plan));
        shapes[i] = plan.result;
    }
    return FL_OK;
}

fl_status fl_foresee_shapes(const fl_recipe *recipe, uint64_t key, int view, fl_shape *shapes,
                            fl_failure *failure) {
    fl_arena arena = {0};
    failure->status = foresee(recipe, key, view, shapes, &arena, &failure->error);
    fl_arena_free(&arena);
    return failure->status;
}
