#include "codecs/tiff/compression.h"

#include "codecs/inflate.h"

static bool unpack_bits(fl_bytes from, uint8_t *to, size_t needed) {
    for (size_t done = 0; done < needed;) {
        if (from.size < 2) return false;
        int code = (int8_t)from.data[0];
        size_t count = code == -128 ? 0 : (size_t)(code < 0 ? 1 - code : 1 + code);
        size_t taken = code >= 0 ? count : count > 0;
        if (taken >= from.size) return false;
        code < 0 ? memset(to + done, from.data[1], count) : memcpy(to + done, from.data + 1, count);
        done += count;
        from = fl_skip(from, 1 + taken);
    }
    return true;
}

// The twelve bits from `bit` on, at the top of the result.
static inline uint32_t bits_at(fl_bytes from, size_t bit) {
    uint32_t word = 0;
    if (bit / 8 + 4 <= from.size)
        memcpy(&word, from.data + bit / 8, 4);
    else
        memcpy(&word, from.data + bit / 8, from.size - bit / 8);
    return __builtin_bswap32(word) << bit % 8;
}

// Every string of the table has been written already: it is what one code gave, and the byte after.
// So the table only has to say where each code since the last clearing started.
static bool unpack_lzw(fl_bytes from, uint8_t *to, size_t needed) {
    enum { CLEAR = 256, END, FIRST_STRING, CODES = 4096, STEP = 16 };
    uint8_t *starts[CODES + 1], *at = to, *end = to + needed;
    int width = 9, count = 0; // of codes since the last clearing
    for (size_t bit = 0; at < end;) {
        if (bit + width > 8 * from.size) return false;
        int code = (int)(bits_at(from, bit) >> (32 - width));
        bit += width;
        if (count <= CODES) starts[count] = at;
        if (code < CLEAR) {
            *at++ = (uint8_t)code;
        } else if (code >= FIRST_STRING && code - FIRST_STRING < count) {
            const uint8_t *string = starts[code - FIRST_STRING],
                          *last = starts[code - FIRST_STRING + 1];
            ptrdiff_t length = last - string < end - at ? last - string : end - at;
            for (ptrdiff_t done = 0; done < length; done += STEP) {
                uint8_t some[STEP];
                memcpy(at + done, memcpy(some, string + done, STEP), STEP);
            }
            at[length] = *last; // which may be the first byte just copied
            at += length + 1;
        } else if (code == CLEAR) {
            width = 9, count = 0;
            continue;
        } else {
            return false;
        }
        count += count <= CODES;
        width += width < 12 && FIRST_STRING + count >= 1 << width;
    }
    return true;
}

bool fl_can_decompress(uint64_t compression) {
    return compression == FL_LZW || compression == FL_DEFLATE || compression == FL_OLD_DEFLATE ||
           compression == FL_PACKBITS;
}

bool fl_decompress(int compression, fl_bytes from, uint8_t *to, size_t needed, size_t room) {
    if (compression == FL_LZW) return unpack_lzw(from, to, needed);
    if (compression == FL_PACKBITS) return unpack_bits(from, to, needed);
    size_t written;
    return fl_inflate(from, true, to, room, &written) && written >= needed;
}

// A sample at a time where there are few, so that its sum stays in a register.
#define ACCUMULATE(type)                                                                           \
    do {                                                                                           \
        type *values = (type *)row;                                                                \
        if (samples > 8)                                                                           \
            for (size_t i = samples; i < count; i++) values[i] += values[i - samples];             \
        else                                                                                       \
            for (size_t first = 0; first < (size_t)samples; first++)                               \
                for (size_t i = first, sum = 0; i < count; i += samples)                           \
                    values[i] = (type)(sum += values[i]);                                          \
    } while (0)

void fl_undo_horizontal(uint8_t *row, int size, int samples, size_t count) {
    if (size == 1) ACCUMULATE(uint8_t);
    if (size == 2) ACCUMULATE(uint16_t);
    if (size == 4) ACCUMULATE(uint32_t);
    if (size == 8) ACCUMULATE(uint64_t);
}

// The row has all the values' highest bytes, then all their next ones, and so on.
void fl_undo_floating_point(uint8_t *row, int size, int samples, size_t count, uint8_t *to) {
    fl_undo_horizontal(row, 1, samples, count * size);
    for (int byte = 0; byte < size; byte++)
        for (size_t i = 0; i < count; i++) to[i * size + byte] = row[(size - 1 - byte) * count + i];
}
