// Walking a JPEG's markers without decoding it.
#pragma once

#include "base/file.h"

enum { FL_JPEG_RST0 = 0xd0 };

// Whether the markers from the first scan's data on lead to an end marker. A crop may stop short
// of the damage, so the decoder cannot be left to find it. FL_UNSUPPORTED leaves it to Pillow.
fl_status fl_check_jpeg_end(fl_bytes scan, int64_t most_scans, fl_error *error);

fl_status fl_jpeg_truncated(fl_error *error);
