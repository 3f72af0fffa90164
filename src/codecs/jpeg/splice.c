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

enum { CROP_HEADER_BYTES = 40 };

struct fl_splice {
    fl_scan scan;                 // of a baseline file
    fl_coefficients coefficients; // of a progressive one
    bool is_progressive;
    fl_bytes coded;
    int columns;     // of the whole picture, in MCUs
    fl_rect crop;    // in MCUs
    int column, row; // of libjpeg's next request, within the crop
    void (*give_up)(struct jpeg_decompress_struct *info);
    uint8_t crop_header[CROP_HEADER_BYTES];
};

bool fl_can_splice(struct jpeg_decompress_struct *info) {
    bool is_baseline = info->Ss == 0 && info->Se == 63 && !jpeg_has_multiple_scans(info);
    return IS_KNOWN_VERSION && !info->arith_code && info->data_precision == 8 &&
           info->num_components <= 3 && (is_baseline || info->progressive_mode);
}

static uint8_t *put(uint8_t *to, unsigned two_bytes) {
    *to++ = (uint8_t)(two_bytes >> 8), *to++ = (uint8_t)two_bytes;
    return to;
}

// Swaps the file for the header of a baseline one of this size, with no data.
static void swap_header(struct jpeg_decompress_struct *info, fl_size size,
                        uint8_t header[CROP_HEADER_BYTES]) {
    unsigned count = (unsigned)info->num_components;
    uint8_t *at = put(put(put(header, 0xff00 | FL_SOI), 0xff00 | FL_SOF0), 8 + 3 * count);
    *at++ = 8;
    at = put(put(at, (unsigned)size.height), (unsigned)size.width);
    *at++ = (uint8_t)count;
    for (const jpeg_component_info *own = info->comp_info; own < info->comp_info + count; own++) {
        at = put(at, own->component_id << 8 | own->h_samp_factor << 4 | own->v_samp_factor);
        *at++ = (uint8_t)own->quant_tbl_no;
    }
    at = put(put(at, 0xff00 | FL_SOS), 6 + 2 * count);
    *at++ = (uint8_t)count;
    for (unsigned c = 0; c < count; c++) {
        const jpeg_component_info *own = info->cur_comp_info[c];
        at = put(at, info->progressive_mode
                         ? info->comp_info[c].component_id << 8
                         : own->component_id << 8 | own->dc_tbl_no << 4 | own->ac_tbl_no);
    }
    at = put(at, 63); // the whole zigzag
    *at++ = 0;        // and every bit
    at = put(at, 0xff00 | FL_EOI);

    J_COLOR_SPACE colours = info->jpeg_color_space; // which markers that are left out may have set
    jpeg_abort_decompress(info);                    // keeps the tables
    jpeg_mem_src(info, header, (unsigned long)(at - header));
    jpeg_read_header(info, TRUE);
    info->jpeg_color_space = colours;
}

// `blocks` is NULL in rows that libjpeg is skipping.
static boolean supply_mcu(j_decompress_ptr info, JBLOCKROW *blocks) {
    fl_splice *self = info->client_data;
    int column = self->crop.x + self->column++, row = self->crop.y + self->row;
    if (self->column == self->crop.width) self->column = 0, self->row++;
    if (!blocks) return TRUE;
    if (self->is_progressive)
        fl_copy_mcu(&self->coefficients, column, row, (int16_t *const *)blocks);
    else if (!fl_read_mcu(&self->scan, row * self->columns + column, (int16_t *const *)blocks))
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

// In pixels. A lone component's sampling means nothing.
static fl_size mcu_size(const struct jpeg_decompress_struct *info) {
    if (info->num_components == 1) return (fl_size){DCTSIZE, DCTSIZE};
    return (fl_size){DCTSIZE * info->max_h_samp_factor, DCTSIZE * info->max_v_samp_factor};
}

static fl_frame frame_of(const struct jpeg_decompress_struct *info) {
    fl_size mcu = mcu_size(info);
    fl_frame frame = {info->num_components,
                      .columns = fl_divide_up((int)info->image_width, mcu.width),
                      .rows = fl_divide_up((int)info->image_height, mcu.height)};
    for (int c = 0; c < frame.count; c++) {
        const jpeg_component_info *own = &info->comp_info[c];
        bool is_alone = frame.count == 1;
        frame.components[c] = (fl_component){own->component_id, is_alone ? 1 : own->h_samp_factor,
                                             is_alone ? 1 : own->v_samp_factor,
                                             (int)own->width_in_blocks, (int)own->height_in_blocks};
    }
    return frame;
}

fl_splice *fl_narrow_to_part(struct jpeg_decompress_struct *info, fl_rect *pixels,
                             fl_arena *arena) {
    fl_splice *self = FL_TAKE(arena, fl_splice, 1);
    if (!self) return NULL;
    fl_size mcu = mcu_size(info);
    pixels->width += pixels->x % mcu.width, pixels->height += pixels->y % mcu.height;
    pixels->x -= pixels->x % mcu.width, pixels->y -= pixels->y % mcu.height;
    fl_rect crop = {pixels->x / mcu.width, pixels->y / mcu.height,
                    fl_divide_up(pixels->width, mcu.width),
                    fl_divide_up(pixels->height, mcu.height)};
    fl_frame frame = frame_of(info);
    *self = (fl_splice){
        .scan = {.mcus = frame.columns * frame.rows,
                 .restart_interval = (int)info->restart_interval},
        .coefficients = {.frame = frame, .crop = crop},
        .is_progressive = info->progressive_mode,
        .coded = {info->src->next_input_byte, info->src->bytes_in_buffer},
        .columns = frame.columns,
        .crop = crop,
    };
    swap_header(info, (fl_size){pixels->width, pixels->height}, self->crop_header);
    return self;
}

fl_status fl_start_splice(fl_splice *self, struct jpeg_decompress_struct *info, fl_picture *picture,
                          void (*give_up)(struct jpeg_decompress_struct *info), fl_arena *arena) {
    if (self->is_progressive) {
        FL_TRY(fl_read_scans(&self->coefficients, picture->bytes, arena));
    } else {
        self->scan.index = &picture->index;
        FL_TRY(lay_out_mcu(info, arena, &self->scan.layout));
        FL_TRY(fl_open_scan(&self->scan, self->coded, arena));
    }
    self->give_up = give_up;
    info->client_data = self;
    ((entropy_decoder *)info->entropy)->decode_mcu = supply_mcu;
    return FL_OK;
}
