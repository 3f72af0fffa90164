#include "codecs/jpeg/scan.h"

#include <string.h>

#include "codecs/jpeg/markers.h"
#include "kernels/kernels.h"

// A point is a bit position over three DC values. Stored indexes depend on this layout.
enum {
    DC_BITS = 12,
    DC_MASK = (1 << DC_BITS) - 1,
    DC_ZERO = 1 << (DC_BITS - 1),
    POSITION_SHIFT = 3 * DC_BITS
};

// 0 if it does not fit.
static uint64_t point_at(const fl_scan_place *place) {
    uint64_t point = place->bit << POSITION_SHIFT;
    if (point >> POSITION_SHIFT != place->bit) return 0;
    for (int c = 0; c < 3; c++) {
        uint32_t dc = (uint32_t)place->dc[c] + DC_ZERO;
        if (dc > DC_MASK) return 0;
        point |= (uint64_t)dc << c * DC_BITS;
    }
    return point;
}

static fl_scan_place place_of(uint64_t point) {
    fl_scan_place place = {.bit = point >> POSITION_SHIFT};
    for (int c = 0; c < 3; c++) place.dc[c] = (int32_t)(point >> c * DC_BITS & DC_MASK) - DC_ZERO;
    return place;
}

// Point i is before MCU (i + 1) * spacing.
static uint64_t *point_before(const fl_scan *scan, int mcu) {
    return &scan->index->points[mcu / scan->spacing - 1];
}

// Brings the scan's state up to date with `next`.
static void arrive(fl_scan *scan) {
    int interval = scan->next / scan->restart_interval, into_spacing = scan->next % scan->spacing;
    if (scan->next % scan->restart_interval == 0)
        scan->place =
            (fl_scan_place){.bit = interval ? (uint64_t)scan->interval_ends[interval - 1] * 8 : 0};
    scan->end = (uint64_t)scan->interval_ends[interval] * 8;
    scan->stop =
        fl_min((interval + 1) * scan->restart_interval, scan->next - into_spacing + scan->spacing);
    if (into_spacing || !scan->next ||
        __atomic_load_n(point_before(scan, scan->next), __ATOMIC_RELAXED))
        return;
    uint64_t point = point_at(&scan->place);
    __atomic_store_n(point_before(scan, scan->next), point, __ATOMIC_RELAXED);
    scan->index->learned += point != 0;
}

fl_status fl_open_scan(fl_scan *scan, fl_bytes coded, fl_arena *arena) {
    if (!scan->restart_interval) scan->restart_interval = scan->mcus;
    int intervals = (scan->mcus + scan->restart_interval - 1) / scan->restart_interval;
    uint8_t *data = fl_arena_take(arena, coded.size + FL_MOST_MCU_BYTES);
    scan->interval_ends = FL_TAKE(arena, uint32_t, intervals);
    if (!data || !scan->interval_ends) return FL_NO_MEMORY;

    size_t size = 0;
    for (int interval = 0; interval < intervals; interval++) {
        size_t written, read = fl_kernels->unstuff(coded.data, coded.size, data + size, &written);
        scan->interval_ends[interval] = (uint32_t)(size += written);
        while (read < coded.size && coded.data[read] == 0xff) read++;
        if (read == coded.size || !coded.data[read]) return FL_UNSUPPORTED;
        if (interval + 1 < intervals && coded.data[read] != FL_JPEG_RST0 + interval % 8)
            return FL_UNSUPPORTED;
        coded = fl_skip(coded, read + 1);
    }
    memset(data + size, 0, FL_MOST_MCU_BYTES); // a bad MCU is only caught at its end
    scan->data = data;
    scan->spacing = (scan->mcus + scan->index->count) / (scan->index->count + 1);
    scan->next = 0;
    arrive(scan);
    return FL_OK;
}

// To the last known place that is not past `mcu`, if that is ahead.
static void jump_towards(fl_scan *scan, int mcu) {
    int from = fl_max(scan->next, mcu - mcu % scan->restart_interval);
    for (int at = mcu - mcu % scan->spacing; at > from; at -= scan->spacing) {
        uint64_t point = __atomic_load_n(point_before(scan, at), __ATOMIC_RELAXED);
        if (!point) continue;
        scan->place = place_of(point);
        from = at;
    }
    scan->next = from;
    arrive(scan);
}

static bool seek(fl_scan *scan, int mcu) {
    if (mcu < scan->next || mcu >= scan->mcus) return false;
    jump_towards(scan, mcu);
    if (scan->place.bit > scan->end) return false; // a stored index is not to be trusted
    while (scan->next < mcu) {
        int until = fl_min(mcu, scan->stop);
        if (!fl_kernels->skip_mcus(scan->data, scan->end, &scan->layout, &scan->place,
                                   until - scan->next))
            return false;
        scan->next = until;
        arrive(scan);
    }
    return true;
}

bool fl_read_mcu(fl_scan *scan, int mcu, int16_t *const *blocks) {
    if ((mcu != scan->next || mcu == scan->stop) && !seek(scan, mcu)) return false;
    scan->next++;
    return fl_kernels->decode_mcu(scan->data, scan->end, &scan->layout, &scan->place, blocks);
}
