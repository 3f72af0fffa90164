// The segments of a progressive JPEG, which say what each scan holds. Only a regular script is
// followed: one that gives every coefficient once, and then each of its low bits in turn.
#pragma once

#include "base/file.h"

typedef struct {
    int id;
    int across, down;  // blocks in an MCU
    int width, height; // in blocks, without those that only fill an MCU
} fl_component;

typedef struct {
    int count;
    fl_component components[3];
    int columns, rows; // of MCUs
} fl_frame;

typedef struct {
    // The scan that was reached last. `count` is 0 at the end of the file.
    int count, components[3];
    const uint8_t *codes[3]; // as for fl_make_huffman_table; a refinement of DCs has none
    int first, last;         // steps of the zigzag
    bool refines;
    int restart_interval;

    fl_bytes rest; // the caller moves it past each scan's data
    const fl_frame *frame;
    const uint8_t *tables[2][4];
    uint8_t bits_to_come[3][64]; // plus one; 0 before a coefficient's first scan
} fl_script;

fl_script fl_open_script(fl_bytes file, const fl_frame *frame);
// False on anything irregular.
bool fl_next_scan(fl_script *script);
// Looks through all of the scans, without decoding any.
bool fl_is_regular(fl_script script);
