// Reading a file, whole or in ranges.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"
#include "base/status.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} fl_bytes;

static inline fl_bytes fl_skip(fl_bytes bytes, size_t count) {
    return (fl_bytes){bytes.data + count, bytes.size - count};
}

static inline bool fl_starts_with(fl_bytes bytes, const char *text, size_t length) {
    return bytes.size >= length && !memcmp(bytes.data, text, length);
}

// For a literal, which may have zeros in it.
#define FL_STARTS_WITH(bytes, literal) fl_starts_with(bytes, literal, sizeof(literal) - 1)

// Changes whenever the content does.
typedef struct {
    uint64_t size, parts[3];
} fl_stamp;

// An archive as it was when a member was found in it.
typedef struct {
    uint64_t size;
    uint64_t modified, changed; // in nanoseconds; unlike the first, the second cannot be set back
    uint64_t header;            // fl_hash_bytes of the tar block before the member, or 0
} fl_listing;

// A whole file, or with `is_part` a member of an archive.
typedef struct {
    const char *path;
    bool is_part;
    uint64_t offset, size;
    fl_listing listed; // a size of 0 checks nothing
    bool is_deflated;  // as in a zip, which gives the size and the CRC-32 of what comes out
    uint64_t inflated_size, inflated_crc;
} fl_file;

fl_status fl_stamp_file(fl_file file, fl_stamp *stamp, fl_error *error);
// What that gives while the file is as it was listed.
fl_stamp fl_stamp_listing(fl_file file);
fl_stamp fl_stamp_bytes(fl_bytes bytes);
uint64_t fl_hash_bytes(fl_bytes bytes);

typedef struct {
    int descriptor;
    uint64_t offset, size;
} fl_stream;

// Close the stream only if this succeeds.
fl_status fl_open_stream(fl_file file, int64_t most_bytes, fl_stream *stream, fl_error *error);
void fl_close_stream(fl_stream stream);
// It is an error if the file ends before the range does.
fl_status fl_read_range(fl_stream stream, uint64_t at, size_t size, void *to, fl_error *error);
// The first `size` bytes, or as many as there are.
fl_status fl_read_start(fl_stream stream, size_t size, fl_arena *arena, fl_bytes *bytes,
                        fl_error *error);
