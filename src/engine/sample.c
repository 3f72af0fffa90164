#include "engine/sample.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const fl_recipe *recipe;
    fl_scratch *scratch;
    fl_error *error;
    fl_draft drawn;
} context;

static const char *full_path(const context *self, const char *path) {
    const char *root = self->recipe->root;
    if (!root || path[0] == '/') return path;
    char *joined = fl_arena_take(&self->scratch->sample, strlen(root) + strlen(path) + 2);
    if (joined) strcpy(stpcpy(stpcpy(joined, root), "/"), path);
    return joined;
}

static fl_status open_input(const context *self, const fl_input *input, fl_picture *picture) {
    *picture = (fl_picture){
        .bytes = input->bytes,
        .pixels = input->pixels,
        .orientation = input->orientation,
        .fallback = self->recipe->fallback,
        .arena = &self->scratch->sample,
        .error = self->error,
    };
    if (input->path) {
        const char *path = full_path(self, input->path);
        if (!path) return FL_NO_MEMORY;
        FL_TRY(fl_read_file(path, picture->arena, &picture->bytes, self->error));
    }
    return fl_open_picture(picture);
}

static fl_origin origin_of(const context *self, const fl_field *field, const fl_picture *picture) {
    return (fl_origin){
        .shape = picture->shape,
        .orientation = field->ignores_orientation ? 1 : picture->orientation,
        .reducible = picture->reducible && !self->recipe->exact_decode,
    };
}

static fl_status draw(context *self, uint64_t key, fl_size size) {
    self->drawn =
        (fl_draft){.size = size, .key = key, .arena = &self->scratch->sample, .error = self->error};
    return fl_draw(self->recipe->transform, &self->drawn);
}

static fl_status find_room(const context *self, fl_shape shape, fl_output *output) {
    if (output->image.data && fl_same_shape(fl_shape_of(&output->image), shape)) return FL_OK;
    void *memory = aligned_alloc(64, (fl_shape_bytes(shape) + 63) / 64 * 64);
    if (!memory) return FL_NO_MEMORY;
    *output = (fl_output){fl_image_over(memory, shape, self->recipe->channels_last), true};
    return FL_OK;
}

static fl_status load_picture(context *self, const fl_sample *sample, fl_picture *picture) {
    fl_origin origin = origin_of(self, &self->recipe->fields[0], picture);
    FL_TRY(draw(self, sample->key, fl_upright_size(&origin)));
    fl_plan plan;
    FL_TRY(fl_make_plan(&self->drawn, &origin, &plan));
    fl_image source;
    fl_arena_reset(&self->scratch->passes[0]);
    FL_TRY(picture->codec->decode(picture, plan.needed[0], plan.reduction,
                                  &self->scratch->passes[0], &source));
    FL_TRY(find_room(self, plan.result, &sample->outputs[0]));
    return fl_run_plan(&plan, source, &sample->outputs[0].image, self->scratch);
}

fl_status fl_load_sample(const fl_recipe *recipe, const fl_sample *sample, fl_scratch *scratch,
                         fl_failure *failure) {
    context self = {.recipe = recipe, .scratch = scratch, .error = &failure->error};
    fl_arena_reset(&scratch->sample);
    fl_picture picture;
    fl_status status = open_input(&self, &sample->inputs[0], &picture);
    if (status == FL_OK) status = load_picture(&self, sample, &picture);
    if (status == FL_UNSUPPORTED && (status = fl_fall_back(&picture)) == FL_OK)
        status = load_picture(&self, sample, &picture);
    fl_close_picture(&picture);
    failure->field = 0;
    return failure->status = status;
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

static fl_status foresee(context *self, uint64_t key, fl_shape *shapes) {
    fl_origin origin = {.shape = shapes[0], .orientation = 1};
    FL_TRY(draw(self, key, fl_upright_size(&origin)));
    fl_plan plan;
    FL_TRY(fl_make_plan(&self->drawn, &origin, &plan));
    shapes[0] = plan.result;
    return FL_OK;
}

fl_status fl_foresee_shapes(const fl_recipe *recipe, uint64_t key, fl_shape *shapes,
                            fl_failure *failure) {
    fl_scratch scratch = {0};
    context self = {.recipe = recipe, .scratch = &scratch, .error = &failure->error};
    failure->status = foresee(&self, key, shapes);
    fl_free_scratch(&scratch);
    return failure->status;
}
