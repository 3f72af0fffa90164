// The quick way through the common PNG: not interlaced, and a byte a value. libpng inflates a row
// at a time and unfilters every pixel; this inflates once, and unfilters only what the crop needs.
#pragma once

#include "base/file.h"
#include "base/image.h"

// The file's values, as an interleaved image of `stored`'s shape of which everything above and to
// the left of `part`'s far corner is valid. FL_UNSUPPORTED for any anomaly: libpng will name it.
fl_status fl_read_plain_png(fl_bytes file, fl_shape stored, fl_rect part, fl_arena *arena,
                            fl_image *values);

extern const bool fl_has_libdeflate;
