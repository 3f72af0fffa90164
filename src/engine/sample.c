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

static fl_status align(const fl_origin *first, const fl_field *field, fl_origin *other,
                       fl_error *error) {
    bool is_untagged_annotation = field->role != FL_PHOTO && other->orientation == 1;
    if (first->orientation != 1 && is_untagged_annotation && field->orientation == FL_AUTO)
        FL_TRY(choose_frame(first, other, error));
    fl_size a = fl_upright_size(first), b = fl_upright_size(other);
    if (fl_same_size(a, b)) return FL_OK;
    return fl_fail(error, FL_INVALID, "their sizes differ: %dx%d and %dx%d (width x height)",
                   a.width, a.height, b.width, b.height);
}

static fl_status draw(const fl_recipe *recipe, uint64_t key, fl_size size, fl_arena *arena,
                      fl_error *error, fl_draft *drawn) {
    *drawn = (fl_draft){.size = size, .key = key, .arena = arena, .error = error};
    return fl_draw(recipe->transform, drawn);
}

static fl_status load(const fl_recipe *recipe, const fl_sample *sample, fl_reader *readers,
                      fl_failure *failure) {
    for (int i = failure->field = 0; i < recipe->field_count; failure->field = ++i)
        FL_TRY(fl_open_reader(&readers[i]));
    failure->with_first = true;
    for (int i = failure->field = 1; i < recipe->field_count; failure->field = ++i)
        FL_TRY(align(&readers[0].origin, &recipe->fields[i], &readers[i].origin, &failure->error));
    failure->with_first = false;

    fl_draft drawn;
    failure->field = 0;
    FL_TRY(draw(recipe, sample->key, fl_upright_size(&readers[0].origin),
                &readers[0].scratch->sample, &failure->error, &drawn));
    for (int i = 0; i < recipe->field_count; failure->field = ++i)
        FL_TRY(fl_read_field(&readers[i], &drawn, &sample->outputs[i]));
    return FL_OK;
}

fl_status fl_load_sample(const fl_recipe *recipe, const fl_sample *sample, fl_scratch *scratch,
                         fl_failure *failure) {
    failure->field = failure->with_first = 0;
    fl_arena_reset(&scratch->sample);
    fl_reader *readers = FL_TAKE(&scratch->sample, fl_reader, recipe->field_count);
    if (!readers) return failure->status = FL_NO_MEMORY;
    for (int i = 0; i < recipe->field_count; i++)
        readers[i] = (fl_reader){recipe, i, &sample->inputs[i], scratch, .error = &failure->error};
    failure->status = load(recipe, sample, readers, failure);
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

fl_status fl_load_sample_here(const fl_recipe *recipe, const fl_sample *sample,
                              fl_failure *failure) {
    fl_scratch *scratch = pthread_getspecific(own_scratch);
    if (!scratch && !(scratch = calloc(1, sizeof *scratch))) return failure->status = FL_NO_MEMORY;
    // Out of the slot while in use: the fallback runs Python, which may call back in.
    pthread_setspecific(own_scratch, NULL);
    fl_status status = fl_load_sample(recipe, sample, scratch, failure);
    fl_scratch *nested = pthread_getspecific(own_scratch);
    if (nested) free_own_scratch(nested);
    pthread_setspecific(own_scratch, scratch);
    return status;
}

static fl_status foresee(const fl_recipe *recipe, uint64_t key, fl_shape *shapes, fl_arena *arena,
                         fl_error *error) {
    fl_draft drawn;
    FL_TRY(draw(recipe, key, (fl_size){shapes[0].width, shapes[0].height}, arena, error, &drawn));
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
