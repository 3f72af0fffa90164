// A baseline JPEG's coded data, read at any MCU.
//
// An index is a list of points, evenly spaced in MCUs, that each say where decoding can start. It
// is filled in as a by-product of reading. A point is one atomic word, and 0 until it is known,
// so threads share an index with no lock.
#pragma once

#include <stdbool.h>

#include "codecs/jpeg/unstuff.h"

typedef struct {
    uint64_t *points;
    int count;
    int learned; // points that this reading added
} fl_jpeg_index;

typedef struct {
    // Given.
    fl_mcu_layout layout;
    int mcus, restart_interval;
    fl_jpeg_index *index;

    fl_unstuffed coded;
    int spacing; // of the index's points, in MCUs
    int next;    // the MCU that `place` is before
    fl_scan_place place;
    int stop;     // the next MCU at which an interval starts or a point lies
    uint64_t end; // of the interval, in bits
} fl_scan;

// FL_UNSUPPORTED for anything unusual, as from fl_read_mcu.
fl_status fl_open_scan(fl_scan *scan, fl_bytes coded, fl_arena *arena);

// MCUs must be asked for in order, and the blocks must be zero. False on any anomaly, which
// libjpeg has its own ways with.
bool fl_read_mcu(fl_scan *scan, int mcu, int16_t *const *blocks);
