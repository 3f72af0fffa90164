#include "codecs/jpeg/tables.h"

static void fill(fl_huffman_entry *entries, int prefix, int spare_bits, fl_huffman_entry entry) {
    entries += prefix << spare_bits;
    for (int i = 0; i < 1 << spare_bits; i++) entries[i] = entry;
}

// A look-up must see a symbol's code and the first bit of its magnitude, which is the sign.
typedef struct {
    int prefix, seen_bits;
    fl_huffman_entry entry;
} short_symbol;

// Lists the symbol, once for each sign, and returns how many that is.
static int list_symbol(int code, int length, int symbol, fl_table_use use, short_symbol *list) {
    int size = symbol & 15, signs = size ? 2 : 1;
    bool is_end = !size && symbol != 0xf0, is_counted = is_end && use >= FL_FOR_BANDS;
    if (is_counted) size = symbol >> 4;
    uint8_t bits = (uint8_t)(length + size);
    uint8_t advance = is_end ? FL_END_OF_BLOCK : (uint8_t)((symbol >> 4) + 1);
    for (int positive = 0; positive < signs; positive++) {
        int lowest = is_counted ? 1 << size : positive ? 0 : 1 - (1 << size);
        int16_t bias = (int16_t)(lowest - (code << size));
        list[positive] = (short_symbol){
            code * signs + positive, length + signs - 1, {bits, bits, advance, advance, bias, 0}};
    }
    return signs;
}

// Under each whole `first` (code and magnitude), the symbols that the rest of the index shows.
static void add_pairs(fl_huffman_entry *entries, const short_symbol *first,
                      const short_symbol *list, int count, int most_bits) {
    int known = first->entry.bits, rest = known - first->seen_bits;
    if (known >= FL_AC_BITS || first->entry.advance == FL_END_OF_BLOCK) return;
    for (int whole = first->prefix << rest; whole < (first->prefix + 1) << rest; whole++) {
        for (const short_symbol *second = list; second < list + count; second++) {
            int spare = FL_AC_BITS - known - second->seen_bits;
            if (spare < -1) break; // codes only get longer
            if (spare < 0 || known + second->entry.bits > most_bits) continue;
            fill(entries, whole << second->seen_bits | second->prefix, spare,
                 (fl_huffman_entry){
                     .bits = (uint8_t)(known + second->entry.bits),
                     .first_bits = (uint8_t)known,
                     .advance = second->entry.advance == FL_END_OF_BLOCK
                                    ? FL_END_OF_BLOCK
                                    : (uint8_t)(first->entry.advance + second->entry.advance),
                     .first_advance = first->entry.advance,
                     .bias = (int16_t)(second->entry.bias - (whole << second->entry.bits)),
                     .first_value = (int16_t)(whole + first->entry.bias),
                 });
        }
    }
}

bool fl_make_huffman_table(const uint8_t counts[17], const uint8_t *symbols, fl_table_use use,
                           fl_huffman_table *table) {
    int most_size = use == FL_FOR_LOW_BITS ? 1 : use == FL_FOR_DCS ? 11 : 10;
    int most_bits = use == FL_FOR_BLOCKS ? FL_MOST_ENTRY_BITS : INT32_MAX;
    int index_bits = use == FL_FOR_DCS ? FL_DC_BITS : FL_AC_BITS, code = 0, taken = 0, listed = 0;
    short_symbol list[2 * 256];
    for (int length = 1; length <= 16; length++, code *= 2) {
        table->offset[length] = taken - code;
        if (taken + counts[length] > 256 || code + counts[length] >= 1 << length) return false;
        for (int i = 0; i < counts[length]; i++, code++) {
            int symbol = symbols[taken++];
            if ((use == FL_FOR_DCS ? symbol : symbol & 15) > most_size) return false;
            if (length + !!(symbol & 15) <= index_bits && length + (symbol & 15) <= most_bits)
                listed += list_symbol(code, length, symbol, use, list + listed);
        }
        table->limit[length] = (uint32_t)code << (16 - length);
    }
    table->symbols = symbols;
    fill(table->entries, 0, index_bits,
         (fl_huffman_entry){.advance = FL_LONG_CODE, .first_advance = FL_LONG_CODE});
    for (int i = 0; i < listed; i++) {
        fill(table->entries, list[i].prefix, index_bits - list[i].seen_bits, list[i].entry);
        if (use == FL_FOR_BLOCKS || use == FL_FOR_BANDS)
            add_pairs(table->entries, &list[i], list, listed, most_bits);
    }
    for (int i = 0; i < 1 << index_bits; i++)
        table->hops[i] = (fl_huffman_hop){table->entries[i].bits, table->entries[i].advance};
    return true;
}
