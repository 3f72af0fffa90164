// Huffman decoding of a progressive JPEG's scans. A word for each block has a bit for each step of
// the zigzag that is not zero, which is all that passing over the block needs. Coefficients are
// kept without the low bits that later scans will bring.
#pragma once

INLINE void keep(unsigned step, int value, uint64_t *nonzero, int16_t *block) {
    if (block) block[NATURAL[step]] = (int16_t)value;
    *nonzero |= (uint64_t)(value != 0) << step;
}

// Returns how far the symbol advances: FL_END_OF_BLOCK with the number of blocks as its value, or
// past any block for bits that are no code.
INLINE unsigned read_long_symbol(bit_reader *reader, const fl_huffman_table *table, int *value) {
    int symbol = read_long_code(reader, table, value), run = symbol >> 4;
    if (symbol < 0) return FL_LONG_CODE;
    if (symbol & 15 || run == 15) return (unsigned)run + 1;
    *value = (1 << run) + (int)take_bits(reader, (unsigned)run);
    return FL_END_OF_BLOCK;
}

INLINE unsigned read_symbol(bit_reader *reader, const fl_huffman_table *table, int *value) {
    const fl_huffman_entry *entry = &table->entries[reader->bits >> (64 - FL_AC_BITS)];
    if (__builtin_expect(!entry->bits, 0)) return read_long_symbol(reader, table, value);
    *value = value_of(entry, reader->bits, entry->bits);
    drop(reader, entry->bits);
    return entry->advance;
}

INLINE bool begin_band(bit_reader *reader, const fl_band *band, int *ended, uint64_t *nonzero,
                       int16_t *block) {
    if (*ended) return --*ended, true;
    for (unsigned at = band->first - 1; at < band->last;) {
        refill(reader);
        const fl_huffman_entry *entry = &band->table->entries[reader->bits >> (64 - FL_AC_BITS)];
        unsigned first = at + entry->first_advance, last = at + entry->advance;
        int value = value_of(entry, reader->bits, entry->bits);
        if (__builtin_expect(last <= band->last, 1)) {
            keep(first, entry->first_value, nonzero, block);
            keep(at = last, value, nonzero, block);
            drop(reader, entry->bits);
        } else if (first <= band->last) { // the second symbol is an end, or the next block's
            keep(at = first, entry->first_value, nonzero, block);
            drop(reader, entry->first_bits);
        } else {
            if (entry->first_advance < FL_END_OF_BLOCK) return false; // a run past the band
            unsigned advance = read_symbol(reader, band->table, &value);
            if (advance == FL_END_OF_BLOCK) return *ended = value - 1, true;
            if ((at += advance) > band->last) return false;
            keep(at, value, nonzero, block);
        }
    }
    return true;
}

// Lists the set bits, lowest first, and returns how many there are. Overruns by three.
INLINE unsigned list_steps(uint64_t bits, uint8_t *steps) {
    static const uint32_t IN_NIBBLE[16] = {
        0, 0,      1,      0x0100,   2,      0x0200,   0x0201,   0x020100,
        3, 0x0300, 0x0301, 0x030100, 0x0302, 0x030200, 0x030201, 0x03020100,
    };
    static const uint8_t COUNTS[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    unsigned count = 0;
#pragma GCC unroll 16
    for (unsigned at = 0; at < 64; at += 4) {
        memcpy(steps + count, &(uint32_t){IN_NIBBLE[bits >> at & 15] + at * 0x01010101}, 4);
        count += COUNTS[bits >> at & 15];
    }
    return count;
}

// Appends up to 63 bits to `low_bits`. The reader must hold 24.
INLINE void take_low_bits(bit_reader *reader, unsigned count, uint64_t *low_bits) {
    for (; __builtin_expect(count > 24, 0); count -= 24, refill(reader))
        *low_bits = *low_bits << 24 | take_bits(reader, 24);
    *low_bits = *low_bits << count | take_bits(reader, count);
}

// Symbols count zeros alone. Each coefficient that they pass on the way brings one more bit.
INLINE bool refine_band(bit_reader *reader, const fl_band *band, int *ended, uint64_t *nonzero,
                        int16_t *block) {
    uint64_t steps = (~0ull >> (63 - band->last)) & (~0ull << band->first);
    uint64_t known = *nonzero & steps, low_bits = 0;
    unsigned passed = 0;
    if (!*ended) {
        uint8_t zeros[64 + 3];
        unsigned zero_count = list_steps(steps & ~known, zeros), zeros_passed = 0;
        for (unsigned at = 0; at < band->last;) {
            int value = 0;
            refill(reader);
            unsigned advance = read_symbol(reader, band->table, &value);
            if ((zeros_passed += advance) > zero_count) {
                if (advance != FL_END_OF_BLOCK) return false;
                *ended = value;
                break;
            }
            keep(at = zeros[zeros_passed - 1], value, nonzero, block);
            unsigned now_passed = at + 1 - band->first - zeros_passed;
            take_low_bits(reader, now_passed - passed, &low_bits);
            passed = now_passed;
        }
    }
    *ended -= *ended > 0;
    unsigned count = (unsigned)__builtin_popcountll(known);
    refill(reader);
    take_low_bits(reader, count - passed, &low_bits);
    for (; block && known; known &= known - 1) {
        int16_t *coefficient = &block[NATURAL[__builtin_ctzll(known)]];
        int low_bit = low_bits >> --count & 1;
        *coefficient = (int16_t)(2 * *coefficient + (*coefficient >> 15 | 1) * low_bit);
    }
    return true;
}

INLINE bool read_bands_by(bool refines, bool keeps, const uint8_t *data, uint64_t end,
                          const fl_band *given, fl_scan_place *place, uint64_t *nonzero,
                          int16_t *blocks, int count) {
    const fl_band band = *given;
    bit_reader reader = reader_at(data, place->bit);
    int ended = place->ended;
    for (int i = 0; i < count; i++) {
        int16_t *block = keeps ? blocks + (size_t)i * 64 : NULL;
        if (keeps && !block) __builtin_unreachable();
        uint64_t own = nonzero[i];
        bool is_good = refines ? refine_band(&reader, &band, &ended, &own, block)
                               : begin_band(&reader, &band, &ended, &own, block);
        if (!is_good || position_of(&reader, data) > end) return false;
        nonzero[i] = own;
    }
    place->bit = position_of(&reader, data);
    place->ended = ended;
    return true;
}

static bool read_bands(const uint8_t *data, uint64_t end, const fl_band *band, fl_scan_place *place,
                       uint64_t *nonzero, int16_t *blocks, int count) {
    if (band->refines)
        return blocks ? read_bands_by(true, true, data, end, band, place, nonzero, blocks, count)
                      : read_bands_by(true, false, data, end, band, place, nonzero, NULL, count);
    return blocks ? read_bands_by(false, true, data, end, band, place, nonzero, blocks, count)
                  : read_bands_by(false, false, data, end, band, place, nonzero, NULL, count);
}

static bool read_dcs(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                     fl_scan_place *place, int16_t *values, int count) {
    bit_reader reader = reader_at(data, place->bit);
    for (; count > 0; count--) {
        for (int b = 0; b < layout->blocks; b++) {
            int32_t *dc = &place->dc[layout->block[b].component];
            if (!read_dc(&reader, layout->block[b].dc, dc)) return false;
            if ((*values++ = (int16_t)*dc) != *dc) return false;
        }
        if ((place->bit = position_of(&reader, data)) > end) return false;
    }
    return true;
}
