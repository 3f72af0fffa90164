// A JPEG with no end marker, as some cameras write, may be whole or cut off. Only its blocks tell.
#pragma once

#include "base/file.h"

// If every block is there, `file` becomes a copy that has an end marker after the last. If not, or
// if that cannot be told, the result is FL_UNSUPPORTED, with no message.
fl_status fl_end_jpeg(fl_bytes *file, fl_arena *arena);
