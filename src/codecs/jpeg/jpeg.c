// JPEG through libjpeg-turbo, decoding only the rows and columns that are wanted.
#include "codecs/jpeg/jpeg.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>
#include <jerror.h>

#include "codecs/exif.h"
#include "codecs/jpeg/ending.h"
#include "codecs/jpeg/markers.h"
#include "codecs/jpeg/splice.h"
#include "kernels/kernels.h"

size_t fl_least_bytes_to_seek = 3000;

typedef struct {
    struct jpeg_decompress_struct info; // first, so that callbacks can find the rest
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    fl_status status;
    bool splices; // any failure while this is set leaves the file to libjpeg alone
    fl_error *error;
    char *warning;
} decoder;

_Static_assert(FL_WARNING_BYTES >= JMSG_LENGTH_MAX, "libjpeg writes the warning");

static void give_up(j_common_ptr info) {
    decoder *self = (decoder *)info;
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    int code = info->err->msg_code;
    fl_status status = code == JERR_OUT_OF_MEMORY ? FL_NO_MEMORY : FL_UNSUPPORTED;
    // Headers and library from two installations: Pillow would hide that, and take every file.
    if (code == JERR_BAD_LIB_VERSION || code == JERR_BAD_STRUCT_SIZE) status = FL_INVALID;
    self->status = fl_fail(self->error, status, "libjpeg: %s", message);
    longjmp(self->escape, 1);
}

// Warnings are tolerated, as Pillow tolerates them, except that the data ran out.
static void take_note(j_common_ptr info, int level) {
    decoder *self = (decoder *)info;
    if (level >= 0) return;
    if (self->warning && !self->warning[0]) info->err->format_message(info, self->warning);
    if (info->err->msg_code != JWRN_JPEG_EOF) return;
    self->status = fl_jpeg_truncated(self->error);
    longjmp(self->escape, 1);
}

// A block that is too long for one segment goes on in the next.
static fl_status join_exif(const struct jpeg_decompress_struct *info, fl_picture *picture,
                           fl_bytes *exif) {
    uint8_t *joined = NULL;
    for (jpeg_saved_marker_ptr marker = info->marker_list; marker; marker = marker->next) {
        fl_bytes body = {marker->data, marker->data_length};
        if (!FL_STARTS_WITH(body, "Exif\0\0")) continue;
        if (!exif->data) {
            *exif = body;
            continue;
        }
        if (!joined && !(joined = fl_arena_take(picture->arena, picture->bytes.size)))
            return FL_NO_MEMORY;
        if (exif->data != joined) exif->data = memcpy(joined, exif->data, exif->size);
        memcpy(joined + exif->size, body.data + 6, body.size - 6);
        exif->size += body.size - 6;
    }
    return FL_OK;
}

static fl_status read_metadata(const struct jpeg_decompress_struct *info, fl_picture *picture) {
    fl_bytes exif = {0}, xmp = {0};
    FL_TRY(join_exif(info, picture, &exif));
    for (jpeg_saved_marker_ptr marker = info->marker_list; marker; marker = marker->next) {
        fl_bytes body = {marker->data, marker->data_length};
        if (FL_STARTS_WITH(body, "http://ns.adobe.com/xap/1.0/\0")) xmp = body;
    }
    picture->traits.orientation = fl_orientation(exif, xmp);
    return FL_OK;
}

static fl_status read_header(decoder *self, fl_picture *picture, bool is_mended) {
    struct jpeg_decompress_struct *info = &self->info;
    jpeg_create_decompress(info);
    jpeg_mem_src(info, picture->bytes.data, picture->bytes.size);
    jpeg_save_markers(info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(info, TRUE);
    FL_TRY(fl_check_pixels(info->image_width, info->image_height, picture->limits, picture->error));
    int channels = info->num_components == 1 ? 1 : 3;
    picture->shape = (fl_shape){(int)info->image_width, (int)info->image_height, channels, FL_U8};
    FL_TRY(read_metadata(info, picture));
    picture->traits.is_lossy = true;
    picture->reducible = true;
    self->splices = picture->may_seek && !self->warning &&
                    info->src->bytes_in_buffer >= fl_least_bytes_to_seek && fl_can_splice(info);
    picture->is_seekable = self->splices && !info->progressive_mode;
    int64_t scans;
    fl_status ending = fl_check_jpeg_end(
        (fl_bytes){info->src->next_input_byte, info->src->bytes_in_buffer}, &scans, picture->error);
    FL_TRY(fl_check_limit(scans, picture->limits->progressive_scans, "progressive_scans",
                          picture->error));
    if (ending == FL_OK)
        return info->num_components > 3 && picture->reading != FL_AS_COLOURS ? FL_UNSUPPORTED
                                                                             : FL_OK;
    fl_status mended = is_mended ? FL_UNSUPPORTED : fl_end_jpeg(&picture->bytes, picture->arena);
    if (mended != FL_OK) return mended == FL_UNSUPPORTED ? ending : mended;
    if (self->warning) strcpy(self->warning, "no end marker follows its last block");
    picture->error->message[0] = 0;
    jpeg_destroy_decompress(info);
    return read_header(self, picture, true);
}

static fl_status open_jpeg(fl_picture *picture) {
    // A new decoder each time: libjpeg would carry one file's tables over to the next.
    decoder *self = picture->state = FL_TAKE(picture->arena, decoder, 1);
    if (!self) return FL_NO_MEMORY;
    *self = (decoder){.error = picture->error, .warning = picture->warning};
    self->info.err = jpeg_std_error(&self->errors);
    self->errors.error_exit = give_up;
    self->errors.emit_message = take_note;
    if (setjmp(self->escape)) return self->status;
    return read_header(self, picture, false);
}

// Adobe's files store ink inverted, and Pillow takes every CMYK JPEG for one of those.
static void cmyk_to_rgb(uint8_t *pixels, int count) {
    for (int x = 0; x < count; x++, pixels += 4)
        for (int c = 0; c < 3; c++)
            pixels[c] = (uint8_t)(pixels[3] - ((255 - pixels[c]) * pixels[3] + 127) / 255);
}

// Subsampled chroma is smoothed across neighbours, so a pixel depends on those this near.
static int chroma_reach(int sampling) { return sampling > 1 ? 2 * sampling : 0; }

// Narrows the decode to the part's columns, and returns the first that will be decoded.
static int crop_columns(struct jpeg_decompress_struct *info, fl_rect part) {
    // libjpeg-turbo 2.1 gets a crop's chroma wrong where that is both scaled and upsampled.
    if (info->scale_denom > 1 && fl_max(info->max_h_samp_factor, info->max_v_samp_factor) > 2)
        return 0;
    int margin = chroma_reach(info->max_h_samp_factor);
    // Whole blocks are smoothed too, two to each side, where a progressive file lacks its last
    // scans.
    if (info->progressive_mode) margin += 2 * DCTSIZE * info->max_h_samp_factor;
    JDIMENSION left = (JDIMENSION)fl_max(part.x - margin, 0);
    JDIMENSION width =
        (JDIMENSION)fl_min(part.x + part.width + margin, (int)info->output_width) - left;
    jpeg_crop_scanline(info, &left, &width);
    return (int)left;
}

static void keep_row(const struct jpeg_decompress_struct *info, uint8_t *row, const fl_image *image,
                     int y) {
    if (image->channels == 1) {
        memcpy(fl_row(image, 0, y), row, (size_t)image->width);
        return;
    }
    if (info->out_color_space == JCS_CMYK) cmyk_to_rgb(row, image->width);
    uint8_t *planes[] = {fl_row(image, 0, y), fl_row(image, 1, y), fl_row(image, 2, y)};
    fl_kernels->split(row, 4, planes, (size_t)image->width);
}

static void abandon_splice(struct jpeg_decompress_struct *info) {
    longjmp(((decoder *)info)->escape, 1);
}

static void start(struct jpeg_decompress_struct *info, int reduction) {
    if (info->num_components == 3) info->out_color_space = JCS_EXT_RGBX;
    if (info->num_components == 4) info->out_color_space = JCS_CMYK;
    if (info->out_color_space == JCS_UNKNOWN) ERREXIT(info, JERR_CONVERSION_NOTIMPL);
    info->scale_denom = (unsigned)reduction;
    jpeg_start_decompress(info);
}

// Makes `part` relative to the first pixel that the decoder will give.
static fl_status start_spliced(struct jpeg_decompress_struct *info, fl_picture *picture,
                               fl_rect *part, int reduction, fl_arena *arena) {
    fl_rect pixels = fl_grown((fl_rect){part->x * reduction, part->y * reduction,
                                        part->width * reduction, part->height * reduction},
                              chroma_reach(info->max_h_samp_factor) * reduction,
                              chroma_reach(info->max_v_samp_factor) * reduction,
                              (fl_size){picture->shape.width, picture->shape.height});
    fl_splice *splice = fl_narrow_to_part(info, &pixels, arena);
    if (!splice) return FL_NO_MEMORY;
    part->x -= pixels.x / reduction, part->y -= pixels.y / reduction;
    start(info, reduction);
    fl_status status = fl_start_splice(splice, info, picture, abandon_splice, arena);
    if (status == FL_UNSUPPORTED) abandon_splice(info);
    return status;
}

static fl_status read_part(decoder *self, fl_picture *picture, fl_rect part, int reduction,
                           fl_arena *arena, fl_image *image) {
    enum { ROWS = 4 };
    struct jpeg_decompress_struct *info = &self->info;
    if (self->splices) {
        FL_TRY(start_spliced(info, picture, &part, reduction, arena));
    } else {
        start(info, reduction);
        part.x -= crop_columns(info, part);
    }
    if (part.y) jpeg_skip_scanlines(info, (JDIMENSION)part.y);
    int step = info->output_components;
    FL_TRY(
        fl_image_take(arena, (fl_shape){part.width, part.height, step == 1 ? 1 : 3, FL_U8}, image));
    uint8_t *rows[ROWS];
    for (int r = 0; r < ROWS; r++) {
        if (!(rows[r] = fl_arena_take(arena, (size_t)info->output_width * step)))
            return FL_NO_MEMORY;
        rows[r] += 4; // libjpeg-turbo writes an aligned row past the cache, and we read it at once
    }
    for (int y = 0; y < part.height;) {
        int got = (int)jpeg_read_scanlines(info, rows, (JDIMENSION)fl_min(ROWS, part.height - y));
        if (!got) ERREXIT(info, JERR_TOO_LITTLE_DATA);
        for (int r = 0; r < got; r++) keep_row(info, rows[r] + part.x * step, image, y++);
    }
    return FL_OK;
}

// Data that is left over shows damage that the blocks did not.
static void read_to_the_end(decoder *self) {
    if (self->info.output_scanline < self->info.output_height) return;
    if (setjmp(self->escape)) return;
    jpeg_finish_decompress(&self->info);
}

static void close_jpeg(fl_picture *picture) {
    decoder *self = picture->state;
    if (self) jpeg_destroy_decompress(&self->info);
}

static fl_status decode_jpeg(fl_picture *picture, fl_rect part, int reduction, fl_arena *arena,
                             fl_image *image) {
    decoder *self = picture->state;
    if (!setjmp(self->escape)) {
        FL_TRY(read_part(self, picture, part, reduction, arena, image));
        if (self->warning) read_to_the_end(self);
        return FL_OK;
    }
    if (!self->splices) return self->status;
    close_jpeg(picture);
    picture->may_seek = false;
    FL_TRY(open_jpeg(picture));
    return decode_jpeg(picture, part, reduction, arena, image);
}

const fl_codec fl_jpeg_codec = {open_jpeg, decode_jpeg, close_jpeg};

#define SPELL(text) #text
#define SPELL_VALUE(macro) SPELL(macro)

const char *fl_jpeg_version(void) { return SPELL_VALUE(LIBJPEG_TURBO_VERSION); }
