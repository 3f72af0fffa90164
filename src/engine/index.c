#include "engine/index.h"

#include <string.h>

enum {
    FILE_BYTES_AN_INDEX_BYTE = 50, // 2%
    RECORD_BYTES = 64,             // the store's header, and its unit
};

uint64_t *fl_points_for(fl_indexes *indexes, const fl_store_key *key) {
    uint64_t *points = fl_store_find(indexes->store, key);
    if (points) return points;
    points = fl_store_reserve(indexes->store, key->variant * sizeof *points); // fresh, so zero
    if (points) fl_store_publish(indexes->store, key, points);
    return points;
}

void fl_attach_index(fl_indexes *indexes, const char *name, fl_picture *picture) {
    size_t units = picture->bytes.size / FILE_BYTES_AN_INDEX_BYTE / RECORD_BYTES;
    if (units < 2) return;
    // Keyed by content, a file that changed can never meet its old index.
    fl_store_key key = {fl_stamp_bytes(picture->bytes),
                        (units - 1) * RECORD_BYTES / sizeof(uint64_t)};
    // By name too, or copies of a few photos would make a benchmark's first epoch look like a
    // later.
    fl_stamp named = fl_stamp_bytes((fl_bytes){(const uint8_t *)name, name ? strlen(name) : 0});
    key.stamp.size ^= named.parts[0] ^ named.parts[1] ^ named.parts[2];
    uint64_t *points = fl_points_for(indexes, &key);
    if (points) picture->index = (fl_jpeg_index){points, (int)key.variant, 0};
}
