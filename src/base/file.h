// Reading a whole file. Its descriptor is open only during the call.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/status.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} fl_bytes;

fl_status fl_read_file(const char *path, fl_arena *arena, fl_bytes *bytes, fl_error *error);
