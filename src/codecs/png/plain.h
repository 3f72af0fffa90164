// The quick way through the common PNG: not interlaced, and whole bytes a value. libpng inflates a
// row at a time and unfilters every pixel; this inflates once, and unfilters only what the crop
// needs.
#pragma once

#include "base/file.h"
#include "base/image.h"

// FL_UNSUPPORTED for any anomaly: libpng will name it.
// With `is_strict`, the zlib stream's own checksum must hold too, as for Pillow.
fl_status fl_read_plain_png(fl_bytes file, fl_shape stored, fl_rect part, bool is_strict,
                            fl_arena *arena, fl_image *values);
