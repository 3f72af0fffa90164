#pragma once

#include <stdbool.h>

#include "kernels/huffman_tables.h"

// `counts[n]` codes have n bits, for n from 1 to 16. False if they do not make a prefix code.
bool fl_make_huffman_table(const uint8_t counts[17], const uint8_t symbols[256], bool is_dc,
                           fl_huffman_table *table);
