#include "codecs/inflate.h"

#ifdef FL_HAS_LIBDEFLATE
// Most systems have this library, and few its header.
struct libdeflate_decompressor *libdeflate_alloc_decompressor(void);
void libdeflate_free_decompressor(struct libdeflate_decompressor *inflater);
typedef int decompress(struct libdeflate_decompressor *inflater, const void *from, size_t size,
                       void *to, size_t room, size_t *written);
decompress libdeflate_deflate_decompress, libdeflate_zlib_decompress;
uint32_t libdeflate_crc32(uint32_t start, const void *data, size_t size);

uint32_t fl_crc32(const uint8_t *data, size_t size) { return libdeflate_crc32(0, data, size); }

bool fl_inflate(fl_bytes stream, bool is_wrapped, uint8_t *to, size_t room, size_t *written) {
    decompress *run = is_wrapped ? libdeflate_zlib_decompress : libdeflate_deflate_decompress;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && !run(inflater, stream.data, stream.size, to, room, written);
    libdeflate_free_decompressor(inflater);
    return done;
}

const bool fl_has_libdeflate = true;
#else
#define ZLIB_CONST
#include <zlib.h>

uint32_t fl_crc32(const uint8_t *data, size_t size) { return (uint32_t)crc32(0, data, (uInt)size); }

bool fl_inflate(fl_bytes stream, bool is_wrapped, uint8_t *to, size_t room, size_t *written) {
    if ((stream.size | room) > UINT32_MAX) return false;
    z_stream state = {.next_in = stream.data,
                      .avail_in = (uInt)stream.size,
                      .next_out = to,
                      .avail_out = (uInt)room};
    if (inflateInit2(&state, is_wrapped ? MAX_WBITS : -MAX_WBITS) != Z_OK) return false;
    bool done = inflate(&state, Z_FINISH) == Z_STREAM_END;
    *written = room - state.avail_out;
    inflateEnd(&state);
    return done;
}

const bool fl_has_libdeflate = false;
#endif
