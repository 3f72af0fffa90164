#pragma once

#include <stdbool.h>

#include "kernels/huffman_tables.h"

typedef enum {
    FL_FOR_DCS,
    FL_FOR_BLOCKS,
    // In these two, of a progressive JPEG, an end's value is the number of blocks that it ends.
    FL_FOR_BANDS,
    FL_FOR_LOW_BITS, // one symbol an entry
} fl_table_use;

// `counts[n]` codes have n bits, for n from 1 to 16. False if they do not make a prefix code, use
// the code of all ones, or have a magnitude too large for the use.
bool fl_make_huffman_table(const uint8_t counts[17], const uint8_t *symbols, fl_table_use use,
                           fl_huffman_table *table);
