// Replacing bytes with the entries of a table.
#pragma once

static void map_bytes(const uint8_t *from, const uint8_t table[restrict 256], uint8_t *restrict to,
                      size_t count) {
    FOR_VECTORS(count, VEC, store(to + at, look_up(table, load(from + at, some)), some));
}

// A vector of the entries of `size` bytes for the first `count` indices.
INLINE vu8 entries_at(const uint8_t *table, size_t size, const uint8_t *indices, size_t count) {
    if (size == 4) return (vu8)gather32(table, widen(load(indices, count)) << 2);
    uint8_t entries[VEC] = {0};
    for (size_t i = 0; i < count; i++) memcpy(entries + i * size, table + indices[i] * size, size);
    return load(entries, VEC);
}

INLINE void map_wide(const uint8_t *from, const uint8_t *table, size_t size, uint8_t *to,
                     size_t count, bool cold) {
    FOR_OUTPUT(to, count, VEC / size, size, cold, entries_at(table, size, from + at, some));
}

#ifdef HAS_QUICK_LOOK_UP
// Each byte of the entries has a table of its own. The zips work within 16 bytes, so the indices
// are first put where that leaves them in order.
INLINE void map_by_bytes(const uint8_t *from, const uint8_t tables[4][256], uint8_t *to,
                         bool cold) {
    vu8 indices = in_order(load(from, VEC)), bytes[4];
    for (int i = 0; i < 4; i++) bytes[i] = look_up(tables[i], indices);
    vi16 low[] = {(vi16)zip8_low(bytes[0], bytes[1]), (vi16)zip8_high(bytes[0], bytes[1])};
    vi16 high[] = {(vi16)zip8_low(bytes[2], bytes[3]), (vi16)zip8_high(bytes[2], bytes[3])};
    for (int i = 0; i < 4; i++) {
        vu8 entries = (vu8)(i % 2 ? zip16_high : zip16_low)(low[i / 2], high[i / 2]);
        cold ? stream(to + i * VEC, entries) : store(to + i * VEC, entries, VEC);
    }
}

static bool map_plane_by_bytes(const fl_image *from, const uint8_t *table, const fl_image *to) {
    size_t count = (size_t)to->width;
    if (count < VEC) return false;
    uint8_t tables[4][256];
    for (int entry = 0; entry < 256; entry++)
        for (int i = 0; i < 4; i++) tables[i][entry] = table[4 * entry + i];
    for (int y = 0; y < to->height; y++) {
        const uint8_t *in = fl_row(from, 0, y);
        uint8_t *out = fl_row(to, 0, y);
        bool cold = to->cold && !(((uintptr_t)out | 4 * count) % 64);
        FOR_VECTORS(count, VEC, (void)some, map_by_bytes(in + at, tables, out + 4 * at, cold));
    }
    return true;
}
#endif

static void map_plane(const fl_image *from, const uint8_t *table, const fl_image *to) {
    size_t count = (size_t)to->width, size = (size_t)fl_dtype_size(to->dtype);
#ifdef HAS_QUICK_LOOK_UP
    if (size == 4 && map_plane_by_bytes(from, table, to)) return;
#endif
    for (int y = 0; y < to->height; y++) {
        const uint8_t *in = fl_row(from, 0, y);
        uint8_t *out = fl_row(to, 0, y);
        if (size == 1)
            map_bytes(in, table, out, count);
        else if (size == 2)
            map_wide(in, table, 2, out, count, to->cold);
        else if (size == 4)
            map_wide(in, table, 4, out, count, to->cold);
        else
            map_wide(in, table, 8, out, count, to->cold);
    }
}
