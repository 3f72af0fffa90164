#include "codecs/jpeg/ending.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>
#include <jerror.h>

#include "codecs/jpeg/markers.h"

typedef struct {
    struct jpeg_decompress_struct info; // first, so that callbacks can find the rest
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    bool met_the_end;
} counter;

static void give_up(j_common_ptr info) { longjmp(((counter *)info)->escape, 1); }

// The decoder reads ahead, so meeting the end is no fault. Needing bits from past it is.
static void take_note(j_common_ptr info, int level) {
    if (level >= 0) return;
    int code = info->err->msg_code;
    if (code == JWRN_JPEG_EOF) ((counter *)info)->met_the_end = true;
    if (code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC || code == JWRN_HUFF_BAD_CODE)
        give_up(info);
}

static bool has_every_bit(const struct jpeg_decompress_struct *info) {
    for (int c = 0; c < info->num_components; c++) {
        if (!info->comp_info[c].quant_table) return false; // which its first scan sets
        for (int k = 0; info->progressive_mode && k < DCTSIZE2; k++)
            if (info->coef_bits[c][k]) return false;
    }
    return true;
}

// Where the last scan's data ends, or 0.
static size_t read_scans(counter *self, fl_bytes file) {
    struct jpeg_decompress_struct *info = &self->info;
    jpeg_create_decompress(info);
    jpeg_mem_src(info, file.data, file.size);
    jpeg_read_header(info, TRUE);
    if (info->arith_code) return 0; // whose data may leave any number of zeros unsaid
    info->buffered_image = info->raw_data_out = TRUE;
    jpeg_start_decompress(info);
    for (int event;
         (event = jpeg_consume_input(info)) != JPEG_SCAN_COMPLETED || !has_every_bit(info);)
        if (event == JPEG_REACHED_EOI || event == JPEG_SUSPENDED) return 0;
    if (self->met_the_end) return file.size;
    return file.size - info->src->bytes_in_buffer - (info->unread_marker ? 2 : 0);
}

static size_t try_scans(counter *self, fl_bytes file) {
    if (setjmp(self->escape)) return 0;
    return read_scans(self, file);
}

static fl_status find_end(fl_bytes file, size_t size, size_t *end) {
    counter self = {0};
    self.info.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = give_up;
    self.errors.emit_message = take_note;
    *end = try_scans(&self, (fl_bytes){file.data, size});
    jpeg_destroy_decompress(&self.info);
    return self.errors.msg_code == JERR_OUT_OF_MEMORY ? FL_NO_MEMORY : FL_OK;
}

fl_status fl_end_jpeg(fl_bytes *file, fl_arena *arena) {
    // A download that stopped may leave zeros, and enough of those would pass for the missing
    // blocks. So zeros at the end count as data only if the blocks need just that many.
    size_t bare = file->size, end, sooner = 0;
    while (!file->data[bare - 1] && file->data[bare - 2] != 0xff) bare--;
    FL_TRY(find_end(*file, bare, &end));
    if (!end && bare < file->size) {
        FL_TRY(find_end(*file, file->size - 1, &sooner));
        if (!sooner) FL_TRY(find_end(*file, file->size, &end));
    }
    if (!end) return FL_UNSUPPORTED;
    uint8_t *copy = fl_arena_take(arena, end + 2);
    if (!copy) return FL_NO_MEMORY;
    memcpy(copy, file->data, end);
    copy[end] = 0xff, copy[end + 1] = FL_EOI;
    *file = (fl_bytes){copy, end + 2};
    return FL_OK;
}
