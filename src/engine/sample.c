#include "engine/sample.h"

#include <pthread.h>
#include <stdlib.h>

#include "engine/reader.h"

// An annotation with no tag of its own may have been drawn on the photo as stored or as shown.
static fl_status choose_frame(const fl_origin *photo, fl_origin *annotation, fl_error *error) {
    fl_shape own = annotation->shape, stored = photo->shape;
    if (own.width != stored.width || own.height != stored.height) return FL_OK;
    if (photo->orientation >= 5 && stored.width != stored.height)
        return annotation->orientation = photo->orientation, FL_OK;
    return fl_fail(error, FL_INVALID,
                   "the photo has the EXIF orientation tag %d, and the sizes do not show whether "
                   "it was annotated before or after being turned: pass orientation='stored' if "
                   "before, or orientation='upright' if after",
                   photo->orientation);
}

static fl_status unequal_sizes(fl_size a, fl_size b, fl_error *error) {
    return fl_fail(error, FL_INVALID, "their sizes differ: %dx%d and %dx%d (width x height)",
                   a.width, a.height, b.width, b.height);
}

static fl_status draw(const fl_sample *sample, fl_size size, fl_arena *arena, fl_error *error,
                      fl_draft *drawn) {
    *drawn = (fl_draft){.size = size,
                        .key = sample->key,
                        .stages_to_skip = sample->stage,
                        .arena = arena,
                        .error = error};
    return fl_draw(sample->recipe->transform, drawn);
}

// Photos of unequal sizes may go through a transform that draws nothing, each by itself.
static fl_status align(const fl_sample *sample, const fl_origin *lead, fl_reader *other,
                       fl_draft *drawn) {
    const fl_field *field = &sample->recipe->fields[other->field];
    bool is_untagged_annotation = field->role != FL_PHOTO && other->origin.orientation == 1;
    if (lead->orientation != 1 && is_untagged_annotation && field->orientation == FL_AUTO)
        FL_TRY(choose_frame(lead, &other->origin, other->error));
    fl_size size = fl_upright_size(&other->origin);
    if (fl_same_size(fl_upright_size(lead), size)) return FL_OK;
    if (field->role != FL_PHOTO || drawn->past_fixed)
        return unequal_sizes(fl_upright_size(lead), size, other->error);
    return draw(sample, size, drawn->arena, other->error, drawn);
}

static fl_status load(fl_sample *sample, fl_reader *readers, fl_failure *failure) {
    const fl_recipe *recipe = sample->recipe;
    for (int i = 0; i < recipe->field_count; i++)
        FL_TRY(fl_open_reader(&readers[failure->field = i]));
    const fl_reader *lead = &readers[failure->field = recipe->lead];
    fl_draft drawn;
    FL_TRY(
        draw(sample, fl_upright_size(&lead->origin), &lead->scratch->sample, lead->error, &drawn));
    for (int i = 0; i < recipe->field_count; i++) {
        fl_draft own = drawn;
        failure->field = i;
        failure->with_lead = true;
        FL_TRY(align(sample, &lead->origin, &readers[i], &own));
        failure->with_lead = false;
        FL_TRY(fl_read_field(&readers[i], &own, &sample->outputs[i]));
    }
    sample->paused_at = drawn.paused_at;
    return FL_OK;
}

fl_status fl_load_sample(fl_sample *sample, fl_scratch *scratch, fl_failure *failure) {
    if (sample->is_loaded) return FL_OK;
    sample->is_loaded = true;
    const fl_recipe *recipe = sample->recipe;
    failure->field = failure->with_lead = 0;
    fl_arena_reset(&scratch->sample);
    fl_reader *readers = FL_TAKE(&scratch->sample, fl_reader, recipe->field_count);
    if (!readers) return failure->status = FL_NO_MEMORY;
    for (int i = 0; i < recipe->field_count; i++)
        readers[i] = (fl_reader){
            recipe, i, &sample->inputs[i], sample->stage > 0, scratch, .error = &failure->error};
    failure->status = load(sample, readers, failure);
    for (int i = 0; i < recipe->field_count; i++) fl_close_reader(&readers[i]);
    return failure->status;
}

static pthread_key_t own_scratch;

static void free_own_scratch(void *scratch) {
    fl_free_scratch(scratch);
    free(scratch);
}

__attribute__((constructor)) static void make_key(void) {
    pthread_key_create(&own_scratch, free_own_scratch);
}

fl_status fl_load_sample_here(fl_sample *sample, fl_failure *failure) {
    fl_scratch *scratch = pthread_getspecific(own_scratch);
    if (!scratch && !(scratch = calloc(1, sizeof *scratch))) return failure->status = FL_NO_MEMORY;
    // Out of the slot while in use: the fallback runs Python, which may call back in.
    pthread_setspecific(own_scratch, NULL);
    fl_status status = fl_load_sample(sample, scratch, failure);
    fl_scratch *nested = pthread_getspecific(own_scratch);
    if (nested) free_own_scratch(nested);
    pthread_setspecific(own_scratch, scratch);
    return status;
}

static fl_status foresee(const fl_recipe *recipe, uint64_t key, fl_shape *shapes, fl_arena *arena,
                         fl_error *error) {
    fl_draft drawn;
    fl_size size = {shapes[recipe->lead].width, shapes[recipe->lead].height};
    FL_TRY(draw(&(fl_sample){recipe, .key = key}, size, arena, error, &drawn));
    if (drawn.paused_at) return fl_fail(error, FL_INVALID, "only Python knows what comes next");
    for (int i = 0; i < recipe->field_count; i++) {
        fl_plan plan;
        FL_TRY(fl_make_plan(&drawn, &recipe->fields[i], &(fl_origin){shapes[i], .orientation = 1},
                            &plan));
        shapes[i] = plan.result;
    }
    return FL_OK;
}

fl_status fl_foresee_shapes(const fl_recipe *recipe, uint64_t key, fl_shape *shapes,
                            fl_failure *failure) {
    fl_arena arena = {0};
    failure->status = foresee(recipe, key, shapes, &arena, &failure->error);
    fl_arena_free(&arena);
    return failure->status;
}
