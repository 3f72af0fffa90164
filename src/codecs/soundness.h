// Whether a file's structure is sound, which takes far less time to tell than decoding it.
#pragma once

#include "base/file.h"

typedef enum {
    FL_UNCHECKED, // it is neither a JPEG nor a PNG
    FL_UNSOUND,   // decoders may disagree about it
    FL_SOUND,
    FL_SOUND_WITH_TRAILER, // a PNG with metadata after its pixels
} fl_soundness;

fl_soundness fl_check_soundness(fl_bytes file);
