#include "steps/labels.h"

#include <math.h>
#include <string.h>

#include "steps/copy.h"
#include "steps/lookup.h"
#include "steps/values.h"

fl_status fl_check_label(double label, fl_dtype dtype, const char *what, fl_error *error) {
    const fl_dtype_facts *facts = &fl_dtypes[dtype];
    double highest = dtype == FL_F32 ? 0x1p24 : facts->highest;
    if (label != floor(label))
        return fl_fail(error, FL_INVALID, "%s is %g, which is no label", what, label);
    if (label >= facts->lowest && fabs(label) <= highest) return FL_OK;
    return fl_fail(error, FL_INVALID, "%s is %.0f, which %s cannot hold", what, label, facts->name);
}

int fl_code_for(fl_codebook *codebook, int64_t label) {
    int code = label >= 0 && label < 256 && !codebook->used[label] ? (int)label : -1;
    for (int i = 0; i < 256; i++) {
        if (codebook->used[i] && codebook->label[i] == label) return i;
        if (code < 0 && !codebook->used[255 - i]) code = 255 - i;
    }
    if (code >= 0) codebook->used[code] = true, codebook->label[code] = label;
    return code;
}

static const int64_t *remapped(const fl_remap *remap, int64_t key) {
    for (int low = 0, high = remap->count; low < high;) {
        int middle = (low + high) / 2;
        if (remap->keys[middle] == key) return &remap->labels[middle];
        remap->keys[middle] < key ? (low = middle + 1) : (high = middle);
    }
    return NULL;
}

static fl_status label_of_colour(const double rgb[3], const fl_remap *remap, int64_t *label,
                                 fl_error *error) {
    bool is_colour = true;
    for (int c = 0; c < 3; c++) is_colour &= rgb[c] >= 0 && rgb[c] <= 255;
    const int64_t *found = is_colour && remap->by_colour
                               ? remapped(remap, (int)rgb[0] << 16 | (int)rgb[1] << 8 | (int)rgb[2])
                               : NULL;
    if (found) return *label = *found, FL_OK;
    const char *advice =
        remap->by_colour
            ? "which remap does not list"
            : "and colours need remap={(red, green, blue): label, ...}; fl.Map keeps each channel";
    return fl_fail(error, FL_INVALID, "the mask has the colour (%g, %g, %g), %s", rgb[0], rgb[1],
                   rgb[2], advice);
}

static fl_status label_of(const double rgb[3], const fl_remap *remap, int64_t *label,
                          fl_error *error) {
    if (remap->has_threshold) {
        double above = fmax(fmax(rgb[0], rgb[1]), rgb[2]) > remap->threshold;
        fl_remap rest = *remap;
        rest.has_threshold = false;
        return label_of((double[]){above, above, above}, &rest, label, error);
    }
    if (remap->by_colour || (!isnan(rgb[0]) && (rgb[0] != rgb[1] || rgb[0] != rgb[2])))
        return label_of_colour(rgb, remap, label, error);
    FL_TRY(fl_check_label(rgb[0], FL_I64, "a value in the mask", error));
    const int64_t *found = remapped(remap, *label = (int64_t)rgb[0]);
    if (found) return *label = *found, FL_OK;
    for (int i = 0; i < remap->count; i++)
        if (remap->labels[i] == *label)
            return fl_fail(error, FL_INVALID,
                           "the mask has the value %.0f, which remap does not list, and which it "
                           "also makes of %lld; list it to say which class it is",
                           rgb[0], (long long)remap->keys[i]);
    return fl_check_label(rgb[0], remap->dtype, "a value in the mask", error);
}

// One 8-bit channel is its own codes.
static fl_status label_bytes(const fl_image *mask, const fl_remap *remap, fl_codebook *codebook,
                             fl_error *error) {
    for (int y = 0; y < mask->height; y++) {
        const uint8_t *row = fl_row(mask, 0, y);
        int x = 0;
        for (uint64_t last = 0, eight; x + 8 <= mask->width; x += 8, last = eight) {
            memcpy(&eight, row + x, 8);
            if (x && eight == last) continue; // masks are mostly flat
            for (int i = 0; i < 8; i++) codebook->used[row[x + i]] = true;
        }
        for (; x < mask->width; x++) codebook->used[row[x]] = true;
    }
    for (int code = 0; code < 256; code++)
        if (codebook->used[code])
            FL_TRY(label_of((double[]){code, code, code}, remap, &codebook->label[code], error));
    return FL_OK;
}

typedef struct {
    const fl_remap *remap;
    fl_codebook *codebook; // NULL to write labels as int64
    double *rows[3];
    fl_error *error;
} labeller;

// FL_UNSUPPORTED once the codebook is full.
static fl_status label_row(const labeller *self, int width, uint8_t *to) {
    const double *red = self->rows[0], *green = self->rows[1], *blue = self->rows[2];
    for (int x = 0, end; x < width; x = end) {
        for (end = x + 1;
             end < width && red[end] == red[x] && green[end] == green[x] && blue[end] == blue[x];)
            end++;
        int64_t label;
        FL_TRY(label_of((double[]){red[x], green[x], blue[x]}, self->remap, &label, self->error));
        if (!self->codebook) {
            while (x < end) ((int64_t *)to)[x++] = label;
            continue;
        }
        int code = fl_code_for(self->codebook, label);
        if (code < 0) return FL_UNSUPPORTED;
        memset(to + x, code, (size_t)(end - x));
    }
    return FL_OK;
}

static fl_status label_pixels(const fl_image *from, labeller *self, fl_arena *arena,
                              fl_image *mask) {
    FL_TRY(fl_image_take(
        arena, (fl_shape){from->width, from->height, 1, self->codebook ? FL_U8 : FL_I64}, mask));
    for (int c = 0; c < 3; c++)
        if (!(self->rows[c] =
                  c < from->channels ? FL_TAKE(arena, double, from->width) : self->rows[0]))
            return FL_NO_MEMORY;
    for (int y = 0; y < from->height; y++) {
        for (int c = 0; c < from->channels; c++)
            fl_read_doubles(fl_row(from, c, y), from->dtype, self->rows[c], (size_t)from->width);
        FL_TRY(label_row(self, from->width, fl_row(mask, 0, y)));
    }
    return FL_OK;
}

static bool is_flat(const fl_image *image, int channel) {
    size_t size = (size_t)fl_dtype_size(image->dtype);
    for (int y = 0; y < image->height; y++) {
        const uint8_t *row = fl_row(image, channel, y);
        if (memcmp(row, fl_row(image, channel, 0), size) ||
            memcmp(row, row + size, size * (image->width - 1)))
            return false;
    }
    return true;
}

static fl_status drop_alpha(fl_image *image, fl_error *error) {
    bool only_alpha_varies = !is_flat(image, --image->channels);
    for (int c = 0; c < image->channels; c++)
        only_alpha_varies = only_alpha_varies && is_flat(image, c);
    if (!only_alpha_varies) return FL_OK;
    return fl_fail(
        error, FL_INVALID,
        "the mask is drawn in its alpha channel alone; save that channel as a grey image");
}

// Alpha can go if it only shows where a label is. It cannot if it divides one.
static fl_status check_alpha(const fl_image *mask, const fl_image *alpha,
                             const fl_codebook *codebook, fl_error *error) {
    enum { CLEAR = 1, VISIBLE = 2 };
    uint8_t seen[256] = {0}, nothing[8] = {0};
    size_t size = (size_t)fl_dtype_size(alpha->dtype);
    for (int y = 0; y < mask->height; y++) {
        const uint8_t *codes = fl_row(mask, 0, y), *values = fl_row(alpha, 0, y);
        for (int x = 0; x < mask->width; x++)
            seen[codes[x]] |= (size == 1 ? values[x] : memcmp(values + x * size, nothing, size))
                                  ? VISIBLE
                                  : CLEAR;
    }
    for (int code = 0; code < 256; code++)
        if (seen[code] == (CLEAR | VISIBLE))
            return fl_fail(error, FL_INVALID,
                           "the mask's alpha channel divides the label %lld, so it holds labels "
                           "too: save them in one channel, or keep each with fl.Map",
                           (long long)codebook->label[code]);
    return FL_OK;
}

static fl_status label_plane(fl_image from, const fl_remap *remap, fl_arena *arena, fl_image *mask,
                             fl_codebook *codebook, fl_error *error) {
    memset(codebook, 0, sizeof *codebook);
    if (from.channels == 1 && from.dtype == FL_U8)
        return *mask = from, label_bytes(mask, remap, codebook, error);

    labeller self = {remap, codebook, .error = error};
    fl_status status = label_pixels(&from, &self, arena, mask);
    self.codebook = NULL;
    return status == FL_UNSUPPORTED ? label_pixels(&from, &self, arena, mask) : status;
}

fl_status fl_read_labels(const fl_image *decoded, fl_meaning meaning, const fl_remap *remap,
                         fl_arena *arena, fl_image *mask, fl_codebook *codebook, fl_error *error) {
    fl_image from = *decoded;
    int bands = meaning == FL_COLOURS ? 1 : from.channels;
    if (!fl_is_planar(&from) || bands > 1) {
        FL_TRY(fl_check_size(from.width, (double)from.height * bands, FL_INVALID, error));
        FL_TRY(fl_image_take(arena, fl_shape_of(decoded), &from));
        fl_copy_image(decoded, &from);
    }
    fl_image alpha = fl_plane(from, from.channels - 1);
    bool has_alpha = fl_has_alpha(meaning, from.channels) && !is_flat(&alpha, 0);
    if (fl_has_alpha(meaning, from.channels)) FL_TRY(drop_alpha(&from, error));
    if (!from.plane_stride || bands > 1) from.channels = 1;
    from.height *= bands; // one below the other, so that they share the codebook
    FL_TRY(label_plane(from, remap, arena, mask, codebook, error));
    mask->height /= bands;
    mask->channels = bands;
    mask->plane_stride = mask->height * mask->row_stride;
    bool could_hold_labels =
        has_alpha && mask->dtype == FL_U8 && !remap->count && !remap->has_threshold;
    return could_hold_labels ? check_alpha(mask, &alpha, codebook, error) : FL_OK;
}

fl_status fl_add_decoding(fl_draft *draft, const fl_codebook *codebook, int channels,
                          fl_dtype dtype) {
    double labels[256];
    bool codes_are_labels = true;
    for (int code = 0; code < 256; code++) {
        labels[code] = codebook->used[code] ? (double)codebook->label[code] : code;
        codes_are_labels &= labels[code] == code;
    }
    fl_values bytes = fl_plain_values(FL_U8, channels, draft->arena);
    if (codes_are_labels) return fl_add_conversion(draft, &bytes, dtype);
    void *table = FL_TAKE(draft->arena, int64_t, 256);
    if (!table) return FL_NO_MEMORY;
    fl_write_doubles(labels, table, dtype, 256);
    fl_image row = fl_image_over(table, (fl_shape){256, 1, 1, dtype}, false);
    return fl_add_step(
        draft, (fl_step){&fl_lookup_step, .channels = channels, .dtype = dtype, .table = row});
}
