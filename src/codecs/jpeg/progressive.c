#include "codecs/jpeg/progressive.h"

#include <string.h>

#include "codecs/jpeg/tables.h"
#include "codecs/jpeg/unstuff.h"
#include "kernels/kernels.h"

// A scan is a grid of units: MCUs, or single blocks if it has one component.
typedef struct {
    fl_coefficients *result;
    uint64_t *nonzero[3]; // for each block down to the crop's end
    int16_t *dcs;         // of one row of units
    fl_huffman_table *tables;
    fl_unstuffed coded;
    fl_script script;

    int columns, rows;
    fl_rect crop;
    fl_mcu_layout layout;
    fl_scan_place place;
    uint64_t end;
} reader;

static fl_rect crop_in_blocks(const fl_coefficients *self, int c) {
    int across = self->frame.components[c].across, down = self->frame.components[c].down;
    fl_rect crop = self->crop;
    return (fl_rect){crop.x * across, crop.y * down, crop.width * across, crop.height * down};
}

static int16_t *block_at(const fl_coefficients *self, int c, int x, int y) {
    fl_rect crop = crop_in_blocks(self, c);
    return self->planes[c] + ((size_t)(y - crop.y) * crop.width + (x - crop.x)) * 64;
}

// Appends component c's blocks in an MCU to the list, and returns its new end.
static int16_t **list_blocks(const fl_coefficients *self, int c, int column, int row,
                             int16_t **list) {
    int across = self->frame.components[c].across, down = self->frame.components[c].down;
    for (int y = 0; y < down; y++)
        for (int x = 0; x < across; x++)
            *list++ = block_at(self, c, column * across + x, row * down + y);
    return list;
}

void fl_copy_mcu(const fl_coefficients *self, int column, int row, int16_t *const *blocks) {
    int16_t *own[FL_MOST_MCU_BLOCKS], **end = own;
    for (int c = 0; c < self->frame.count; c++) end = list_blocks(self, c, column, row, end);
    for (int b = 0; b < end - own; b++) memcpy(blocks[b], own[b], 64 * sizeof **own);
}

static void keep_dcs(const reader *self, int x, int y, int count) {
    const fl_script *scan = &self->script;
    const int16_t *value = self->dcs;
    for (int column = x; column < x + count; column++) {
        int16_t *blocks[FL_MOST_MCU_BLOCKS], **end = blocks;
        if (scan->count == 1)
            *end++ = block_at(self->result, scan->components[0], column, y);
        else
            for (int i = 0; i < scan->count; i++)
                end = list_blocks(self->result, scan->components[i], column, y, end);
        for (int16_t **block = blocks; block < end; block++)
            **block = (int16_t)(2 * **block + *value++);
    }
}

static bool read_dc_bits(reader *self, int count, bool is_kept) {
    uint64_t start = self->place.bit;
    if ((self->place.bit += (uint64_t)count * self->layout.blocks) > self->end) return false;
    for (uint64_t bit = start; is_kept && bit < self->place.bit; bit++)
        self->dcs[bit - start] = self->coded.data[bit / 8] >> (7 - bit % 8) & 1;
    return true;
}

// The units are in one row and one restart interval, and all in the crop or all out of it.
static bool read_units(reader *self, int x, int y, int count, bool is_kept) {
    const fl_script *scan = &self->script;
    if (scan->first) {
        int c = scan->components[0];
        fl_band band = {self->tables, scan->first, scan->last, scan->refines};
        return fl_kernels->read_bands(self->coded.data, self->end, &band, &self->place,
                                      self->nonzero[c] + (size_t)y * self->columns + x,
                                      is_kept ? block_at(self->result, c, x, y) : NULL, count);
    }
    bool is_good = scan->refines ? read_dc_bits(self, count, is_kept)
                                 : fl_kernels->read_dcs(self->coded.data, self->end, &self->layout,
                                                        &self->place, self->dcs, count);
    if (is_good && is_kept) keep_dcs(self, x, y, count);
    return is_good;
}

static bool lay_out_scan(reader *self) {
    const fl_script *scan = &self->script;
    const fl_frame *frame = &self->result->frame;
    const fl_component *only = scan->count == 1 ? &frame->components[scan->components[0]] : NULL;
    self->columns = only ? only->width : frame->columns;
    self->rows = only ? only->height : frame->rows;
    self->crop = only ? crop_in_blocks(self->result, scan->components[0]) : self->result->crop;
    self->layout.blocks = 0;
    fl_table_use use = !scan->first ? FL_FOR_DCS : scan->refines ? FL_FOR_LOW_BITS : FL_FOR_BANDS;
    for (int i = 0; i < scan->count; i++) {
        const uint8_t *codes = scan->codes[i];
        if ((scan->first || !scan->refines) &&
            !fl_make_huffman_table(codes, codes + 17, use, &self->tables[i]))
            return false;
        const fl_component *component = &frame->components[scan->components[i]];
        for (int b = only ? 1 : component->across * component->down; b; b--)
            self->layout.block[self->layout.blocks++] =
                (fl_block_coding){.dc = &self->tables[i], .component = i};
    }
    return true;
}

static bool read_scan(reader *self) {
    if (!lay_out_scan(self)) return false;
    int units = self->columns * self->rows;
    int interval = self->script.restart_interval ? self->script.restart_interval : units;
    if (!fl_unstuff(&self->script.rest, fl_divide_up(units, interval), &self->coded)) return false;
    int left = self->crop.x, right = fl_min(left + self->crop.width, self->columns);
    int end = fl_min(self->crop.y + self->crop.height, self->rows) * self->columns;
    for (int at = 0, count; at < end; at += count) {
        if (at % interval == 0) {
            self->place = fl_interval_start(&self->coded, at / interval);
            self->end = fl_interval_end(&self->coded, at / interval);
        }
        int x = at % self->columns, y = at / self->columns;
        int edge = x < left ? left : x < right ? right : self->columns;
        count = fl_min(edge - x, interval - at % interval);
        if (!read_units(self, x, y, count, y >= self->crop.y && x >= left && x < right))
            return false;
    }
    return true;
}

static void *take_zeros(fl_arena *arena, size_t bytes) {
    void *memory = fl_arena_take(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

fl_status fl_read_scans(fl_coefficients *result, fl_bytes file, fl_arena *arena) {
    const fl_frame *frame = &result->frame;
    reader self = {result, .script = fl_open_script(file, frame),
                   .dcs = FL_TAKE(arena, int16_t, frame->columns *FL_MOST_MCU_BLOCKS),
                   .tables = FL_TAKE(arena, fl_huffman_table, 3)};
    if (!self.dcs || !self.tables) return FL_NO_MEMORY;
    if (!fl_is_regular(self.script)) return FL_UNSUPPORTED; // before the memory and the time go
    int most_units = frame->columns * frame->rows;
    for (int c = 0; c < frame->count; c++) {
        fl_rect crop = crop_in_blocks(result, c);
        int width = frame->components[c].width;
        most_units = fl_max(most_units, width * frame->components[c].height);
        result->planes[c] = take_zeros(arena, sizeof(int16_t[64]) * crop.width * crop.height);
        self.nonzero[c] = take_zeros(arena, sizeof(uint64_t) * width * (crop.y + crop.height));
        if (!result->planes[c] || !self.nonzero[c]) return FL_NO_MEMORY;
    }
    FL_TRY(fl_take_unstuffed(file.size, most_units, arena, &self.coded));
    while (fl_next_scan(&self.script)) {
        if (!self.script.count) return FL_OK;
        if (!read_scan(&self)) break;
    }
    return FL_UNSUPPORTED;
}
