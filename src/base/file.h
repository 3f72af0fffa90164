// Reading a file. Its descriptor is open only during the call.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/status.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} fl_bytes;

static inline fl_bytes fl_skip(fl_bytes bytes, size_t count) {
    return (fl_bytes){bytes.data + count, bytes.size - count};
}

// Changes whenever the content does.
typedef struct {
    uint64_t size, parts[3];
} fl_stamp;

// A whole file, or with `is_part` a member of an archive.
typedef struct {
    const char *path;
    bool is_part;
    uint64_t offset, size;
} fl_file;

fl_status fl_stamp_file(fl_file file, fl_stamp *stamp, fl_error *error);
fl_stamp fl_stamp_bytes(fl_bytes bytes);

fl_status fl_read_file(fl_file file, int64_t most_bytes, fl_arena *arena, fl_bytes *bytes,
                       fl_error *error);
