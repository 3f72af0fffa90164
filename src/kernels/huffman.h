// Huffman decoding of a baseline JPEG. It is one chain of dependent look-ups, so each takes two
// symbols where it can, magnitudes included, and a block has one hard branch: its end.
// Where a core is shared the number of instructions decides, so one refill serves three look-ups.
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

INLINE int16_t value_of(const fl_huffman_entry *entry, uint64_t bits, unsigned taken) {
    return (int16_t)((bits >> (-taken & 63)) + (uint16_t)entry->bias);
}

// The symbol, or -1 if the bits are no code.
INLINE int read_long_code(bit_reader *reader, const fl_huffman_table *table, int *value) {
    uint32_t prefix = (uint32_t)(reader->bits >> 48);
    int length = FL_LEAST_LONG_BITS;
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

// Returns whether the block goes on with a short code. Takes at most FL_MOST_ENTRY_BITS. `step` is
// the last coefficient's, in NATURAL, and `seen` gets the bits that were looked up.
INLINE bool read_symbols(bit_reader *reader, const fl_huffman_table *table, const uint8_t **step,
                         uint64_t *seen, int16_t *restrict block) {
    size_t index = (*seen = reader->bits) >> (64 - FL_AC_BITS);
    unsigned taken = table->hops[index].bits;
    drop(reader, taken);
    const fl_huffman_entry *entry = &table->entries[index];
    const uint8_t *before = *step;
    *step += table->hops[index].advance;
    if (block) {
        size_t first = before[entry->first_advance], last = **step;
        int16_t value = value_of(entry, *seen, taken);
        block[first] = entry->first_value;
        block[last] = value;
    }
    return __builtin_expect(*step < NATURAL + 63, 1);
}

// Leaves room for two look-ups.
INLINE bool read_dc(bit_reader *reader, const fl_huffman_table *dc, int32_t *predictor) {
    refill(reader);
    size_t index = reader->bits >> (64 - FL_DC_BITS);
    unsigned taken = dc->hops[index].bits;
    int difference = value_of(&dc->entries[index], reader->bits, taken);
    drop(reader, taken);
    if (__builtin_expect(!taken, 0)) {
        if (read_long_code(reader, dc, &difference) < 0) return false;
        refill(reader);
    }
    *predictor = (int32_t)((uint32_t)*predictor + (uint32_t)difference);
    return true;
}

// The reader must have room for two look-ups. Returns whether the block ends as it should.
INLINE bool read_acs(bit_reader *reader, const fl_huffman_table *table, int16_t *block) {
    uint64_t seen;
    for (const uint8_t *step = NATURAL;; refill(reader)) {
        while (read_symbols(reader, table, &step, &seen, block) &&
               read_symbols(reader, table, &step, &seen, block)) {
            refill(reader);
            if (!read_symbols(reader, table, &step, &seen, block)) break;
        }
        size_t last = (size_t)(step - NATURAL);
        if (__builtin_expect(last < FL_LONG_CODE, 1)) {
            const fl_huffman_entry *entry = &table->entries[seen >> (64 - FL_AC_BITS)];
            size_t first = last - entry->advance + entry->first_advance;
            if (__builtin_expect(first < 63 || first >= FL_END_OF_BLOCK, 1))
                return last == 63 || last >= FL_END_OF_BLOCK;
            // A block that the first symbol fills has no second: those bits are the next block's.
            reader->bits = seen << entry->first_bits;
            reader->count += entry->bits - entry->first_bits;
            return first == 63;
        }
        refill(reader);
        int value = 0, symbol = read_long_code(reader, table, &value);
        if (symbol < 0) return false;
        if (!(symbol & 15) && symbol != 0xf0) return true;
        step += (symbol >> 4) + 1 - FL_LONG_CODE;
        if (block) block[*step] = (int16_t)value;
        if (step >= NATURAL + 63) return step == NATURAL + 63;
    }
}

INLINE bool read_mcus(const uint8_t *data, uint64_t end, const fl_mcu_layout *layout,
                      fl_scan_place *place, int count, bool keeps, int16_t *const *blocks) {
    bit_reader reader = reader_at(data, place->bit);
    const fl_block_coding *past = layout->block + layout->blocks;
    for (; count > 0; count--) {
        int16_t *const *next = blocks;
        for (const fl_block_coding *coding = layout->block; coding < past; coding++) {
            int16_t *block = keeps ? *next++ : NULL;
            if (keeps && !block) __builtin_unreachable();
            int32_t *predictor = &place->dc[coding->component];
            if (!read_dc(&reader, coding->dc, predictor) || !read_acs(&reader, coding->ac, block))
                return false;
            if (keeps) block[0] = (int16_t)*predictor;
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
