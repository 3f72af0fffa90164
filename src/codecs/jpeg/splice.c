#include "codecs/jpeg/splice.h"

#include "codecs/jpeg/markers.h"
#include "codecs/jpeg/progressive.h"
#include "codecs/jpeg/tables.h"

// How libjpeg's entropy decoder starts, from version 6b to libjpeg-turbo 3. Its header, jpegint.h,
// is not installed everywhere. Versions that we have not seen decode by themselves.
typedef struct {
    void (*start_pass)(j_decompress_ptr info);
    boolean (*decode_mcu)(j_decompress_ptr info, JBLOCKROW *blocks);
} entropy_decoder;

enum { IS_KNOWN_VERSION = LIBJPEG_TURBO_VERSION_NUMBER < 4000000 };

typedef struct {
    fl_scan scan;                 // of a baseline file
    fl_coefficients coefficients; // of a progressive one
    bool is_progressive;
    int column, row; // of libjpeg's next request
    fl_rect crop;    // in MCUs
    void (*give_up)(struct jpeg_decompress_struct *info);
} splice;

bool fl_can_splice(struct jpeg_decompress_struct *info) {
    bool is_baseline = info->Ss == 0 && info->Se == 63 && !jpeg_has_multiple_scans(info);
    return IS_KNOWN_VERSION && !info->arith_code && info->data_precision == 8 &&
           info->num_components <= 3 && (is_baseline || info->progressive_mode);
}

static uint8_t *put(uint8_t *to, unsigned two_bytes) {
    *to++ = (uint8_t)(two_bytes >> 8), *to++ = (uint8_t)two_bytes;
    return to;
}

void fl_pose_as_baseline(struct jpeg_decompress_struct *info, uint8_t header[FL_POSE_BYTES]) {
    unsigned count = (unsigned)info->num_components;
    uint8_t *at = put(put(put(header, 0xff00 | FL_SOI), 0xff00 | FL_SOF0), 8 + 3 * count);
    *at++ = 8;
    at = put(put(at, info->image_height), info->image_width);
    *at++ = (uint8_t)count;
    for (const jpeg_component_info *own = info->comp_info; own < info->comp_info + count; own++) {
        at = put(at, own->component_id << 8 | own->h_samp_factor << 4 | own->v_samp_factor);
        *at++ = (uint8_t)own->quant_tbl_no;
    }
    at = put(put(at, 0xff00 | FL_SOS), 6 + 2 * count);
    *at++ = (uint8_t)count;
    for (unsigned c = 0; c < count; c++) at = put(at, info->comp_info[c].component_id << 8);
    at = put(at, 63); // the whole zigzag
    *at++ = 0;        // and every bit
    at = put(at, 0xff00 | FL_EOI);

    J_COLOR_SPACE colours = info->jpeg_color_space; // which markers that are left out may have set
    jpeg_abort_decompress(info);                    // keeps the quantisation tables
    jpeg_mem_src(info, header, (unsigned long)(at - header));
    jpeg_read_header(info, TRUE);
    info->jpeg_color_space = colours;
}

// `blocks` is NULL in rows that libjpeg is skipping.
static boolean supply_mcu(j_decompress_ptr info, JBLOCKROW *blocks) {
    splice *self = info->client_data;
    int columns = (int)info->MCUs_per_row, column = self->column++, row = self->row;
    if (self->column == columns) self->column = 0, self->row++;
    if (!blocks || (unsigned)(column - self->crop.x) >= (unsigned)self->crop.width ||
        (unsigned)(row - self->crop.y) >= (unsigned)self->crop.height)
        return TRUE;
    if (self->is_progressive)
        fl_copy_mcu(&self->coefficients, column, row, (int16_t *const *)blocks);
    else if (!fl_read_mcu(&self->scan, row * columns + column, (int16_t *const *)blocks))
        self->give_up(info);
    return TRUE;
}

static fl_status find_table(const JHUFF_TBL *source, fl_table_use use, fl_arena *arena,
                            fl_huffman_table **table) {
    if (*table) return FL_OK;
    if (!(*table = FL_TAKE(arena, fl_huffman_table, 1))) return FL_NO_MEMORY;
    return fl_make_huffman_table(source->bits, source->huffval, use, *table) ? FL_OK
                                                                             : FL_UNSUPPORTED;
}

// jpeg_start_decompress has checked that the tables exist.
static fl_status lay_out_mcu(const struct jpeg_decompress_struct *info, fl_arena *arena,
                             fl_mcu_layout *layout) {
    fl_huffman_table *dc[NUM_HUFF_TBLS] = {0}, *ac[NUM_HUFF_TBLS] = {0};
    if ((layout->blocks = info->blocks_in_MCU) > FL_MOST_MCU_BLOCKS) return FL_UNSUPPORTED;
    for (int b = 0; b < layout->blocks; b++) {
        const jpeg_component_info *component = info->cur_comp_info[info->MCU_membership[b]];
        int dc_number = component->dc_tbl_no, ac_number = component->ac_tbl_no;
        FL_TRY(find_table(info->dc_huff_tbl_ptrs[dc_number], FL_FOR_DCS, arena, &dc[dc_number]));
        FL_TRY(find_table(info->ac_huff_tbl_ptrs[ac_number], FL_FOR_BLOCKS, arena, &ac[ac_number]));
        layout->block[b] = (fl_block_coding){dc[dc_number], ac[ac_number], info->MCU_membership[b]};
    }
    return FL_OK;
}

static fl_status open_scan(const struct jpeg_decompress_struct *info, fl_jpeg_index *index,
                           fl_arena *arena, fl_scan *scan) {
    *scan = (fl_scan){.mcus = (int)(info->MCUs_per_row * info->MCU_rows_in_scan),
                      .restart_interval = (int)info->restart_interval,
                      .index = index};
    FL_TRY(lay_out_mcu(info, arena, &scan->layout));
    return fl_open_scan(scan, (fl_bytes){info->src->next_input_byte, info->src->bytes_in_buffer},
                        arena);
}

static fl_frame frame_of(const struct jpeg_decompress_struct *info) {
    fl_frame frame = {info->num_components, .columns = (int)info->MCUs_per_row,
                      .rows = (int)info->MCU_rows_in_scan};
    for (int c = 0; c < frame.count; c++) {
        const jpeg_component_info *own = &info->comp_info[c];
        frame.components[c] = (fl_component){own->component_id, own->MCU_width, own->MCU_height,
                                             (int)own->width_in_blocks, (int)own->height_in_blocks};
    }
    return frame;
}

static fl_rect mcus_under(const struct jpeg_decompress_struct *info, fl_rect pixels) {
    int block = DCTSIZE / (int)info->scale_denom, is_grey = info->comps_in_scan == 1;
    int width = block * (is_grey ? 1 : info->max_h_samp_factor);
    int height = block * (is_grey ? 1 : info->max_v_samp_factor);
    int x = pixels.x / width, y = pixels.y / height;
    return (fl_rect){x, y, (pixels.x + pixels.width + width - 1) / width - x,
                     (pixels.y + pixels.height + height - 1) / height - y};
}

fl_status fl_splice(struct jpeg_decompress_struct *info, fl_picture *picture, bool is_progressive,
                    fl_rect pixels, void (*give_up)(struct jpeg_decompress_struct *info),
                    fl_arena *arena) {
    splice *self = FL_TAKE(arena, splice, 1);
    if (!self) return FL_NO_MEMORY;
    *self = (splice){
        .is_progressive = is_progressive, .crop = mcus_under(info, pixels), .give_up = give_up};
    if (is_progressive) {
        self->coefficients = (fl_coefficients){.frame = frame_of(info), .crop = self->crop};
        FL_TRY(fl_read_scans(&self->coefficients, picture->bytes, arena));
    } else {
        FL_TRY(open_scan(info, &picture->index, arena, &self->scan));
    }
    info->client_data = self;
    ((entropy_decoder *)info->entropy)->decode_mcu = supply_mcu;
    return FL_OK;
}
