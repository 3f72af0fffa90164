// Huffman decoding of a baseline JPEG. It is one chain of dependent look-ups, so each takes two
// symbols where it can, magnitudes included, and a block has one hard branch: its end.
#pragma once

typedef struct {
    uint64_t bits; // from the top
    unsigned count;
    const uint8_t *next;
} bit_reader;

// Leaves at least 56 bits.
INLINE void refill(bit_reader *reader) {
    uint64_t word;
    memcpy(&word, reader->next, sizeof word);
    reader->bits |= __builtin_bswap64(word) >> reader->count;
    reader->next += (63 - reader->count) >> 3;
    reader->count |= 56;
}

INLINE void drop(bit_reader *reader, unsigned bits) {
    reader->bits <<= bits;
    reader->count -= bits;
}

// From 0 to 56 of them.
INLINE uint64_t take_bits(bit_reader *reader, unsigned count) {
    uint64_t bits = reader->bits >> 1 >> (63 - count);
    drop(reader, count);
    return bits;
}

INLINE bit_reader reader_at(const uint8_t *data, uint64_t bit) {
    bit_reader reader = {.next = data + bit / 8};
    refill(&reader);
    drop(&reader, bit % 8);
    return reader;
}

INLINE uint64_t position_of(const bit_reader *reader, const uint8_t *data) {
    return (uint64_t)(reader->next - data) * 8 - reader->count;
}

INLINE int16_t value_of(const fl_huffman_entry *entry, uint64_t bits) {
    return (int16_t)((bits >> (-entry->bits & 63)) + (uint16_t)entry->bias);
}

// The symbol, or -1 if the bits are no code.
INLINE int read_long_code(bit_reader *reader, const fl_huffman_table *table, int length,
                          int *value) {
    uint32_t prefix = (uint32_t)(reader->bits >> 48);
    while (prefix >= table->limit[length])
        if (++length > 16) return -1;
    int symbol = table->symbols[(int32_t)(prefix >> (16 - length)) + table->offset[length]];
    int size = symbol & 15;
    drop(reader, (unsigned)length);
    bool is_positive = reader->bits >> 63;
    *value = (int)take_bits(reader, (unsigned)size) - (is_positive ? 0 : (1 << size) - 1);
    return symbol;
}

// Where each step of the zigzag lies. Steps past the block land on the DC, which is written last.
static const uint8_t NATURAL[256] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
};

// Returns whether the block goes on. `at` is the step of the last coefficient.
INLINE bool read_symbols(bit_reader *reader, const fl_huffman_table *table, unsigned *at,
                         int16_t *restrict block) {
    const fl_huffman_entry *entry = &table->entries[reader->bits >> (64 - FL_AC_BITS)];
    unsigned first = *at + entry->first_advance, last = *at + entry->advance;
    if (block) {
        block[NATURAL[first]] = entry->first_value;
        block[NATURAL[last]] = value_of(entry, reader->bits);
    }
    if (__builtin_expect(last < 63, 1)) {
        drop(reader, entry->bits);
        *at = last;
        return true;
    }
    if (__builtin_expect(last < FL_LONG_CODE, 1)) {
        // A block that the first symbol fills has no second: those bits are the next block's.
        drop(reader, first >= 63 ? entry->first_bits : entry->bits);
        *at = first >= 63 ? first : last;
        return false;
    }
    int value = 0, symbol = read_long_code(reader, table, FL_AC_BITS, &value);
    *at += symbol < 0 ? 64 : symbol & 15 || symbol == 0xf0 ? (symbol >> 4) + 1 : FL_END_OF_BLOCK;
    if (block) block[NATURAL[*at]] = (int16_t)value;
    return *at < 63;
}

INLINE bool read_dc(bit_reader *reader, const fl_huffman_table *dc, int32_t *predictor) {
    refill(reader);
    const fl_huffman_entry *entry = &dc->entries[reader->bits >> (64 - FL_DC_BITS)];
    int difference = value_of(entry, reader->bits);
    drop(reader, entry->bits);
    if (__builtin_expect(!entry->bits, 0) &&
        read_long_code(reader, dc, FL_DC_BITS, &difference) < 0)
        return false;
    *predictor = (int32_t)((uint32_t)*predictor + (uint32_t)difference);
    return true;
}

INLINE bool read_block(bit_reader *reader, const fl_huffman_table *dc, const fl_huffman_table *ac,
                       int32_t *predictor, int16_t *block) {
    if (!read_dc(reader, dc, predictor)) return false;
    unsigned at = 0;
    do refill(reader);
    while (read_symbols(reader, ac, &at, block));
    if (block) block[0] = (int16_t)*predictor;
    return at == 63 || at >= FL_END_OF_BLOCK;
}

INLINE bool read_mcus(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                      fl_scan_place *place, int count, bool keeps, int16_t *const *blocks) {
    bit_reader reader = reader_at(data, place->bit);
    for (; count > 0; count--) {
        for (int b = 0; b < layout->blocks; b++) {
            int16_t *block = keeps ? blocks[b] : NULL;
            if (keeps && !block) __builtin_unreachable();
            if (!read_block(&reader, layout->block[b].dc, layout->block[b].ac,
                            &place->dc[layout->block[b].component], block))
                return false;
        }
        if ((place->bit = position_of(&reader, data)) > end) return false;
    }
    return true;
}

static bool decode_mcu(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                       fl_scan_place *place, int16_t *const *blocks) {
    return read_mcus(data, end, layout, place, 1, true, blocks);
}

static bool skip_mcus(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                      fl_scan_place *place, int count) {
    return read_mcus(data, end, layout, place, count, false, NULL);
}
