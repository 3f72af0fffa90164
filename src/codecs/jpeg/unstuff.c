#include "codecs/jpeg/unstuff.h"

#include <string.h>

#include "codecs/jpeg/markers.h"
#include "kernels/kernels.h"

fl_status fl_take_unstuffed(size_t bytes, int intervals, fl_arena *arena, fl_unstuffed *scan) {
    if (bytes > UINT32_MAX) return FL_UNSUPPORTED;
    scan->data = fl_arena_take(arena, bytes + FL_MOST_MCU_BYTES);
    scan->interval_ends = FL_TAKE(arena, uint32_t, intervals);
    return scan->data && scan->interval_ends ? FL_OK : FL_NO_MEMORY;
}

bool fl_unstuff(fl_bytes *coded, int intervals, const fl_unstuffed *scan) {
    size_t size = 0;
    for (int interval = 0; interval < intervals; interval++) {
        size_t written;
        size_t read = fl_kernels->unstuff(coded->data, coded->size, scan->data + size, &written);
        scan->interval_ends[interval] = (uint32_t)(size += written);
        while (read < coded->size && coded->data[read] == 0xff) read++;
        if (read == coded->size || !coded->data[read]) return false;
        bool is_last = interval + 1 == intervals;
        if (!is_last && coded->data[read] != FL_RST0 + interval % 8) return false;
        *coded = fl_skip(*coded, is_last ? read - 1 : read + 1);
    }
    memset(scan->data + size, 0, FL_MOST_MCU_BYTES); // a bad MCU is only caught at its end
    return true;
}
