// What the Huffman kernels read. codecs/jpeg/tables.c makes it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    FL_AC_BITS = 10, // that one look-up takes
    FL_DC_BITS = 9,
    FL_LEAST_LONG_BITS = 9,  // of a code that a look-up leaves out
    FL_MOST_ENTRY_BITS = 18, // of a baseline block's look-up: a third of a refill
    // Advances that leave the block by so much that the sum still says why.
    FL_END_OF_BLOCK = 128,
    FL_LONG_CODE = 192,
    FL_MOST_MCU_BLOCKS = 10,
    FL_MOST_MCU_BYTES = FL_MOST_MCU_BLOCKS * 64 * 4 + 16, // with the reader's look-ahead
};

// One or two symbols. The last one's value is its `bits`, as a number, plus `bias`: the bias takes
// off all before the magnitude, and applies the sign. For one symbol, first and last are the same.
typedef struct {
    uint8_t bits, first_bits;
    uint8_t advance, first_advance; // along the zigzag
    int16_t bias, first_value;
} fl_huffman_entry;

// The part of an entry that the next look-up waits for. These are few enough to stay in the cache.
typedef struct {
    uint8_t bits, advance;
} fl_huffman_hop;

typedef struct {
    fl_huffman_hop hops[1 << FL_AC_BITS];
    fl_huffman_entry entries[1 << FL_AC_BITS];
    // For long codes, by length: the first 16-bit prefix that is longer, and code + offset's
    // symbol.
    uint32_t limit[17];
    int32_t offset[17];
    const uint8_t *symbols;
} fl_huffman_table;

typedef struct {
    const fl_huffman_table *dc, *ac;
    int component;
} fl_block_coding;

typedef struct {
    int blocks;
    fl_block_coding block[FL_MOST_MCU_BLOCKS];
} fl_mcu_layout;

// The steps of the zigzag that a progressive scan gives, or refines by one bit.
typedef struct {
    const fl_huffman_table *table;
    unsigned first, last;
    bool refines;
} fl_band;

// A place between two MCUs, in data without its stuffed bytes.
typedef struct {
    uint64_t bit;
    int32_t dc[3]; // each component's last
    int ended;     // blocks to come in which a progressive scan has no symbol
} fl_scan_place;
