// Deflate streams and their checksums, through libdeflate where the build found it, or else zlib.
#pragma once

#include "base/file.h"

extern const bool fl_has_libdeflate;

// False unless the stream is whole and fits `room`. One that `is_wrapped` has zlib's header and
// checksum, which is checked.
bool fl_inflate(fl_bytes stream, bool is_wrapped, uint8_t *to, size_t room, size_t *written);
uint32_t fl_crc32(const uint8_t *data, size_t size);
