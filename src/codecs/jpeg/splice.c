#include "codecs/jpeg/splice.h"

#include "codecs/jpeg/tables.h"

// How libjpeg's entropy decoder starts, from version 6b to libjpeg-turbo 3. Its header, jpegint.h,
// is not installed everywhere. Versions that we have not seen decode by themselves.
typedef struct {
    void (*start_pass)(j_decompress_ptr info);
    boolean (*decode_mcu)(j_decompress_ptr info, JBLOCKROW *blocks);
} entropy_decoder;

enum { IS_KNOWN_VERSION = LIBJPEG_TURBO_VERSION_NUMBER < 4000000 };

typedef struct {
    fl_scan scan;
    int mcu, column; // of libjpeg's next request
    int first_column, end_column;
    void (*give_up)(struct jpeg_decompress_struct *info);
} splice;

bool fl_can_splice(struct jpeg_decompress_struct *info) {
    bool is_baseline =
        !info->arith_code && info->data_precision == 8 && info->Ss == 0 && info->Se == 63;
    return IS_KNOWN_VERSION && is_baseline && !jpeg_has_multiple_scans(info) &&
           info->num_components <= 3;
}

// `blocks` is NULL in rows that libjpeg is skipping.
static boolean supply_mcu(j_decompress_ptr info, JBLOCKROW *blocks) {
    splice *self = info->client_data;
    int mcu = self->mcu++, column = self->column++;
    if (self->column == (int)info->MCUs_per_row) self->column = 0;
    if (!blocks || column < self->first_column || column >= self->end_column) return TRUE;
    if (!fl_read_mcu(&self->scan, mcu, (int16_t *const *)blocks)) self->give_up(info);
    return TRUE;
}

static fl_status find_table(const JHUFF_TBL *source, bool is_dc, fl_arena *arena,
                            fl_huffman_table **table) {
    if (*table) return FL_OK;
    if (!(*table = FL_TAKE(arena, fl_huffman_table, 1))) return FL_NO_MEMORY;
    return fl_make_huffman_table(source->bits, source->huffval, is_dc, *table) ? FL_OK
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
        FL_TRY(find_table(info->dc_huff_tbl_ptrs[dc_number], true, arena, &dc[dc_number]));
        FL_TRY(find_table(info->ac_huff_tbl_ptrs[ac_number], false, arena, &ac[ac_number]));
        layout->block[b].dc = dc[dc_number];
        layout->block[b].ac = ac[ac_number];
        layout->block[b].component = info->MCU_membership[b];
    }
    return FL_OK;
}

fl_status fl_splice(struct jpeg_decompress_struct *info, int left, fl_jpeg_index *index,
                    void (*give_up)(struct jpeg_decompress_struct *info), fl_arena *arena) {
    splice *self = FL_TAKE(arena, splice, 1);
    if (!self) return FL_NO_MEMORY;
    int mcu_width =
        DCTSIZE / (int)info->scale_denom * (info->comps_in_scan == 1 ? 1 : info->max_h_samp_factor);
    *self = (splice){
        .scan = {.mcus = (int)(info->MCUs_per_row * info->MCU_rows_in_scan),
                 .restart_interval = (int)info->restart_interval,
                 .index = index},
        .first_column = left / mcu_width,
        .end_column = (left + (int)info->output_width + mcu_width - 1) / mcu_width,
        .give_up = give_up,
    };
    FL_TRY(lay_out_mcu(info, arena, &self->scan.layout));
    FL_TRY(fl_open_scan(&self->scan,
                        (fl_bytes){info->src->next_input_byte, info->src->bytes_in_buffer}, arena));
    info->client_data = self;
    ((entropy_decoder *)info->entropy)->decode_mcu = supply_mcu;
    return FL_OK;
}
