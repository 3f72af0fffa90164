#include "engine/reader.h"

#include <stdlib.h>
#include <string.h>

#include "steps/values.h"

static const fl_field *field_of(const fl_reader *self) {
    return &self->recipe->fields[self->field];
}

static fl_status find_path(fl_reader *self) {
    if (self->file.path) return FL_OK;
    self->file = self->input->file;
    const char *root = self->recipe->root, *path = self->file.path;
    if (!path || !root || path[0] == '/') return FL_OK;
    char *joined = fl_arena_take(&self->worker->scratch.sample, strlen(root) + strlen(path) + 2);
    self->file.path = joined;
    if (!joined) return FL_NO_MEMORY;
    strcpy(stpcpy(stpcpy(joined, root), "/"), path);
    return FL_OK;
}

// Pillow gets a turn at a file that the native codec opens but cannot decode.
static fl_status fall_back(fl_picture *picture) {
    fl_shape before = picture->shape;
    FL_TRY(fl_fall_back(picture));
    if (picture->shape.width == before.width && picture->shape.height == before.height)
        return FL_OK;
    return fl_fail(picture->error, FL_BAD_FILE, "the file's headers disagree about its size");
}

static fl_status refuse_lossy_mask(const fl_picture *picture) {
    fl_bytes file = picture->bytes;
    bool is_heif = file.size > 8 && FL_STARTS_WITH(fl_skip(file, 4), "ftyp");
    const char *format = FL_STARTS_WITH(file, "RIFF") ? "lossy WebP"
                         : is_heif                    ? "AVIF or HEIC"
                                                      : "JPEG";
    return fl_fail(
        picture->error, FL_INVALID,
        "the mask is saved as %s, which blurs its labels into others: save it as PNG, or "
        "for 0 and 1 pass a threshold= such as 127 (on a source, mask_threshold=)",
        format);
}

// A mask is decoded whole, so that a bad label is found whatever crop is drawn.
static fl_status read_labels(fl_reader *self, fl_origin *origin) {
    fl_picture *picture = &self->picture;
    fl_remap remap =
        self->is_resumed ? (fl_remap){.dtype = field_of(self)->dtype} : field_of(self)->remap;
    if (picture->traits.is_lossy && !remap.has_threshold) return refuse_lossy_mask(picture);
    fl_rect whole = {0, 0, picture->shape.width, picture->shape.height};
    fl_image decoded, mask;
    fl_status status = picture->codec->decode(picture, whole, 1, picture->arena, &decoded);
    if (status == FL_UNSUPPORTED && (status = fall_back(picture)) == FL_OK)
        decoded = picture->pixels;
    FL_TRY(status);
    fl_codebook *codebook = FL_TAKE(picture->arena, fl_codebook, 1);
    if (!codebook) return FL_NO_MEMORY;
    FL_TRY(fl_read_labels(&decoded, picture->traits.meaning, &remap, picture->arena, &mask,
                          codebook, self->error));
    origin->shape = fl_shape_of(&mask);
    origin->codebook = mask.dtype == FL_U8 ? codebook : NULL;
    fl_close_picture(picture);
    picture->pixels = mask;
    return fl_open_picture(picture);
}

static fl_status read_contents(fl_reader *self) {
    if (!self->contents.data) self->contents = self->input->bytes;
    if (!self->file.path || self->contents.data) return FL_OK;
    int64_t start = fl_now();
    fl_status status = fl_read_encoded(
        self->file, &self->recipe->limits, self->recipe->task == FL_SURVEYS,
        &self->worker->scratch.sample, &self->contents, &self->has_more, self->error);
    self->worker->times.reading += fl_now() - start;
    return status;
}

// Decoded pixels are taken as they are, unless the user asks for more.
static fl_conversion conversion_of(const fl_reader *self) {
    const fl_field *field = field_of(self);
    fl_conversion conversion = field->conversion;
    bool is_as_given = self->input->pixels.data && !conversion.mode && !conversion.has_background;
    if (field->role != FL_PHOTO || self->is_resumed || is_as_given) conversion.mode = FL_UNCHANGED;
    return conversion;
}

static fl_reading reading_of(const fl_field *field) {
    if (field->keeps_indices) return FL_AS_VALUES;
    if (field->role == FL_PHOTO)
        return field->conversion.mode == FL_UNCHANGED ? FL_AS_BANDS : FL_AS_COLOURS;
    return field->remap.by_colour || field->remap.has_threshold ? FL_AS_COLOURS : FL_AS_VALUES;
}

static fl_status open_input(fl_reader *self, fl_origin *origin) {
    FL_TRY(read_contents(self));
    const fl_field *field = field_of(self);
    fl_picture *picture = &self->picture;
    *picture = (fl_picture){
        .bytes = self->contents,
        .rest = self->has_more ? &self->file : NULL,
        .pixels = self->input->pixels,
        .traits = self->input->traits,
        .reading = reading_of(field),
        .keeps_pages = field->role != FL_PHOTO || field->conversion.mode == FL_UNCHANGED,
        .may_seek = self->recipe->may_seek,
        .pillows = field->pillows,
        .spec = field->spec,
        .limits = &self->recipe->limits,
        .fallback = self->recipe->fallback,
        .arena = &self->worker->scratch.sample,
        .error = self->error,
        .warning = self->warning,
    };
    int64_t start = fl_now();
    FL_TRY(fl_open_picture(picture));
    fl_conversion conversion = conversion_of(self);
    *origin = (fl_origin){
        .meaning = conversion.mode != FL_UNCHANGED ? FL_COLOURS : self->input->traits.meaning,
        .orientation = field->orientation == FL_STORED ? 1 : picture->traits.orientation,
        .tag = picture->traits.orientation,
        .reducible = picture->reducible && field->role == FL_PHOTO && !self->recipe->exact_decode,
    };
    FL_TRY(fl_converted_shape(picture, conversion, &origin->shape));
    if (field->role == FL_MASK) FL_TRY(read_labels(self, origin));
    self->worker->times.decoding += fl_now() - start;
    return FL_OK;
}

static fl_status stamp_input(fl_reader *self, fl_stamp *stamp) {
    if (!self->file.path) return *stamp = fl_stamp_bytes(self->input->bytes), FL_OK;
    if (self->input->bytes.data) return *stamp = fl_stamp_listing(self->file), FL_OK;
    int64_t start = fl_now();
    fl_status status = fl_stamp_file(self->file, stamp, self->error);
    self->worker->times.reading += fl_now() - start;
    return status;
}

// Finds the file, and what the cache knows of it.
static fl_status look_up(fl_reader *self) {
    FL_TRY(find_path(self));
    if (!self->recipe->cache || self->input->pixels.data) return FL_OK;
    fl_stamp stamp = self->cached.stamp;
    if (!self->cached.store) FL_TRY(stamp_input(self, &stamp));
    self->cached = fl_find_cache_entry(self->recipe, self->field, stamp);
    return FL_OK;
}

fl_status fl_read_ahead(fl_reader *self) {
    if (!self->input->file.path) return FL_OK;
    FL_TRY(look_up(self));
    return fl_cache_spares_file(&self->cached) ? FL_OK : read_contents(self);
}

fl_status fl_open_reader(fl_reader *self) {
    FL_TRY(look_up(self));
    if (fl_get_cached_origin(&self->cached, &self->origin)) return FL_OK;
    FL_TRY(open_input(self, &self->origin));
    if (self->cached.store) fl_cache_origin(&self->cached, &self->origin);
    return FL_OK;
}

void fl_close_reader(fl_reader *self) { fl_close_picture(&self->picture); }

static fl_status decode(fl_reader *self, fl_rect part, int reduction, fl_arena *arena,
                        fl_image *source) {
    fl_picture *picture = &self->picture;
    if (!picture->codec) {
        fl_origin now;
        FL_TRY(open_input(self, &now));
        if (!fl_same_shape(now.shape, self->origin.shape) ||
            now.reducible != self->origin.reducible)
            return fl_fail(self->error, FL_BAD_FILE, "the file changed while it was being read");
    }
    fl_arena_reset(&self->worker->scratch.passes[0]);
    int64_t start = fl_now();
    // An index is no use where every epoch needs all of the picture.
    fl_indexes *indexes = self->recipe->indexes;
    bool is_partial = part.width * reduction < picture->shape.width || part.y > 0;
    if (indexes && picture->is_seekable && is_partial)
        fl_attach_index(indexes, self->input->file.path, picture);
    fl_status status =
        fl_decode_converted(picture, conversion_of(self), part, reduction, arena, source);
    self->worker->times.decoding += fl_now() - start;
    if (picture->index.learned)
        __atomic_fetch_add(&indexes->learned, picture->index.learned, __ATOMIC_RELAXED);
    return status;
}

// If the cache has the result of the plans' fixed steps, or has room for it, this sets `kept` and
// leaves the plans with the rest of their steps.
static fl_status use_cache(fl_reader *self, fl_plan *plans, int views, fl_image *kept) {
    fl_scratch *scratch = &self->worker->scratch;
    fl_plan head, tail;
    FL_TRY(fl_split_plan(plans, &self->origin, &scratch->sample, &head, &tail));
    if (!fl_get_cached_pixels(&self->cached, &head, self->origin.orientation, kept)) {
        if (!fl_store_has_room(self->cached.store, fl_shape_bytes(head.result))) return FL_OK;
        // Room is only taken once the file has decoded, or a bad one would take more every epoch.
        fl_image source;
        FL_TRY(decode(self, head.needed[0], head.reduction, &scratch->passes[0], &source));
        FL_TRY(
            fl_cache_pixels(&self->cached, &head, self->origin.orientation, source, scratch, kept));
    }
    for (int v = 0; v < views; v++) {
        FL_TRY(fl_split_plan(&plans[v], &self->origin, &scratch->sample, &head, &tail));
        plans[v] = tail;
    }
    return FL_OK;
}

// `source` gets the rectangle `held` of what the plans start from.
static fl_status find_source(fl_reader *self, fl_plan *plans, int views, fl_image *source,
                             fl_rect *held) {
    *source = (fl_image){0};
    *held = (fl_rect){0};
    if (self->cached.store) FL_TRY(use_cache(self, plans, views, source));
    if (source->data) return FL_OK;
    *held = plans[0].needed[0];
    for (int v = 1; v < views; v++) *held = fl_union(*held, plans[v].needed[0]);
    // A single plan may write over its source.
    return decode(self, *held, plans[0].reduction,
                  views > 1 ? &self->worker->scratch.sample : &self->worker->scratch.passes[0],
                  source);
}

static fl_status find_room(const fl_reader *self, fl_shape shape, bool is_final,
                           fl_output *output) {
    output->image = output->place;
    if (is_final && output->place.data && fl_same_shape(fl_shape_of(&output->place), shape))
        return FL_OK;
    void *memory = aligned_alloc(64, fl_round_up(fl_shape_bytes(shape), 64));
    if (!memory) return FL_NO_MEMORY;
    output->image = fl_image_over(memory, shape, is_final && self->recipe->channels_last);
    output->spilled = true;
    return FL_OK;
}

// Returns whether the result can be left unmade.
static bool describe(const fl_reader *self, const fl_plan *plan, fl_output *output) {
    bool is_decoded = self->picture.pixels.data && !self->input->pixels.data;
    fl_shape shape = plan->result;
    if (is_decoded || (shape.channels != 1 && shape.channels != 3)) return false;
    int count = plan->count;
    output->is_scaled = count && plan->steps[count - 1].kind == &fl_convert_step;
    count -= output->is_scaled;
    fl_dtype stored = count ? plan->steps[count - 1].dtype : self->origin.shape.dtype;
    if (stored != FL_U8 || shape.dtype != (output->is_scaled ? FL_F32 : FL_U8)) return false;
    for (int c = 0; output->is_scaled && c < shape.channels; c++) {
        output->scale[c] = (float)plan->steps[count].convert.scale[c];
        output->bias[c] = (float)plan->steps[count].convert.bias[c];
    }
    output->image =
        (fl_image){.width = shape.width, .height = shape.height, .channels = shape.channels};
    return true;
}

static fl_status run(fl_reader *self, const fl_draft *drawn, int views, fl_output *outputs) {
    fl_plan *plans = FL_TAKE(&self->worker->scratch.sample, fl_plan, views);
    if (!plans) return FL_NO_MEMORY;
    int reduction = INT32_MAX;
    for (int v = 0; v < views; v++) {
        FL_TRY(fl_make_plan(&drawn[v], field_of(self), &self->origin, &plans[v]));
        reduction = fl_min(reduction, plans[v].reduction);
    }
    if (outputs->is_lazy && drawn->paused_at && describe(self, plans, outputs)) return FL_OK;
    for (int v = 0; v < views; v++)
        FL_TRY(fl_finish_plan(&plans[v], reduction, &self->worker->scratch.sample));
    fl_image source;
    fl_rect held;
    FL_TRY(find_source(self, plans, views, &source, &held));
    for (int v = 0; v < views; v++) {
        fl_output *output = &outputs[v * self->recipe->field_count];
        fl_rect part = plans[v].needed[0];
        part.x -= held.x, part.y -= held.y;
        FL_TRY(find_room(self, plans[v].result, !drawn[v].paused_at, output));
        FL_TRY(fl_run_plan(&plans[v], fl_image_part(&source, part), &output->image,
                           &self->worker->scratch));
    }
    return FL_OK;
}

static fl_status survey(fl_reader *self, fl_survey *facts) {
    fl_survey_picture(&self->picture, facts);
    if (self->recipe->task == FL_READS_HEADERS) return FL_OK;
    fl_rect whole = {0, 0, facts->shape.width, facts->shape.height};
    fl_image photo;
    FL_TRY(decode(self, whole, 1, &self->worker->scratch.passes[0], &photo));
    facts->loses_transparency = self->picture.loses_transparency;
    return fl_survey_pixels(&photo, &self->worker->scratch.sample, facts);
}

static fl_status read_once(fl_reader *self, const fl_draft *drawn, int views, fl_output *outputs) {
    bool is_surveyed = outputs->survey && field_of(self)->role == FL_PHOTO;
    return is_surveyed ? survey(self, outputs->survey) : run(self, drawn, views, outputs);
}

fl_status fl_read_field(fl_reader *self, const fl_draft *drawn, int views, fl_output *outputs) {
    fl_status status = read_once(self, drawn, views, outputs);
    if (status != FL_UNSUPPORTED) return status;
    FL_TRY(fall_back(&self->picture));
    FL_TRY(fl_converted_shape(&self->picture, conversion_of(self), &self->origin.shape));
    self->origin.reducible = false;
    self->cached.store = NULL;
    return read_once(self, drawn, views, outputs);
}
