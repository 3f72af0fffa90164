#include "codecs/exif.h"

#include <string.h>

enum { ORIENTATION_TAG = 0x0112, ENTRY_BYTES = 12, TYPE_SHORT = 3, TYPE_LONG = 4 };

// 0 past the end.
static uint32_t number_at(fl_bytes tiff, uint64_t offset, int count) {
    if (offset + count > tiff.size) return 0;
    uint32_t value = fl_big_endian(tiff.data + offset, count);
    return tiff.data[0] == 'M' ? value : __builtin_bswap32(value) >> (32 - 8 * count);
}

int fl_exif_orientation(fl_bytes tiff) {
    while (tiff.size >= 6 && !memcmp(tiff.data, "Exif\0", 6)) tiff = fl_skip(tiff, 6);
    if (tiff.size < 8 || (memcmp(tiff.data, "II", 2) && memcmp(tiff.data, "MM", 2))) return 1;

    uint64_t directory = number_at(tiff, 4, 4);
    uint32_t entries = number_at(tiff, directory, 2);
    for (uint32_t i = 0; i < entries; i++) {
        uint64_t entry = directory + 2 + i * ENTRY_BYTES;
        if (number_at(tiff, entry, 2) != ORIENTATION_TAG) continue;
        uint32_t type = number_at(tiff, entry + 2, 2);
        if (type != TYPE_SHORT && type != TYPE_LONG) return 1;
        uint32_t value = number_at(tiff, entry + 8, type == TYPE_SHORT ? 2 : 4);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
