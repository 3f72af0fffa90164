// Walking a JPEG's markers without decoding it.
#pragma once

#include "base/file.h"

enum {
    FL_SOF0 = 0xc0,
    FL_SOF2 = 0xc2,
    FL_DHT = 0xc4,
    FL_DAC = 0xcc,
    FL_RST0 = 0xd0,
    FL_SOI = 0xd8,
    FL_EOI = 0xd9,
    FL_SOS = 0xda,
    FL_DQT = 0xdb,
    FL_DRI = 0xdd,
    FL_APP0 = 0xe0,
    FL_APP15 = 0xef,
    FL_COM = 0xfe,
};

// Whether the markers from the first scan's data on lead to an end marker. A crop may stop short
// of the damage, so the decoder cannot be left to find it. FL_UNSUPPORTED leaves it to Pillow.
// `scans` gets their number.
fl_status fl_check_jpeg_end(fl_bytes scan, int64_t *scans, fl_error *error);

fl_status fl_jpeg_truncated(fl_error *error);
