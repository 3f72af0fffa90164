// One scan's coded data, without its stuffed bytes and restart markers.
#pragma once

#include "base/file.h"
#include "kernels/huffman_tables.h"

typedef struct {
    uint8_t *data;
    uint32_t *interval_ends; // in bytes
} fl_unstuffed;

// Room for any scan of up to so many bytes and restart intervals.
fl_status fl_take_unstuffed(size_t bytes, int intervals, fl_arena *arena, fl_unstuffed *scan);

// Moves `coded` on to the marker after the scan. False unless the restart markers are in order.
bool fl_unstuff(fl_bytes *coded, int intervals, const fl_unstuffed *scan);

static inline fl_scan_place fl_interval_start(const fl_unstuffed *scan, int interval) {
    return (fl_scan_place){.bit = interval ? (uint64_t)scan->interval_ends[interval - 1] * 8 : 0};
}

// In bits.
static inline uint64_t fl_interval_end(const fl_unstuffed *scan, int interval) {
    return (uint64_t)scan->interval_ends[interval] * 8;
}
