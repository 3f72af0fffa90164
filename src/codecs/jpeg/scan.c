#include "codecs/jpeg/scan.h"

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
        scan->place = fl_interval_start(&scan->coded, interval);
    scan->end = fl_interval_end(&scan->coded, interval);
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
    int intervals = fl_divide_up(scan->mcus, scan->restart_interval);
    FL_TRY(fl_take_unstuffed(coded.size, intervals, arena, &scan->coded));
    if (!fl_unstuff(&coded, intervals, &scan->coded)) return FL_UNSUPPORTED;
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
        if (!fl_kernels->skip_mcus(scan->coded.data, scan->end, &scan->layout, &scan->place,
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
    return fl_kernels->decode_mcu(scan->coded.data, scan->end, &scan->layout, &scan->place, blocks);
}
