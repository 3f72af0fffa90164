#include "codecs/png/plain.h"

#include "codecs/png/chunks.h"
#include "kernels/kernels.h"

enum { ZLIB_HEADER_BYTES = 2, LAST_FILTER = 4 };

// The stream's own checksum is skipped: the chunks' checksums cover the same bytes.
#ifdef FL_HAS_LIBDEFLATE
// Most systems have this library, and few its header.
struct libdeflate_decompressor *libdeflate_alloc_decompressor(void);
void libdeflate_free_decompressor(struct libdeflate_decompressor *inflater);
int libdeflate_deflate_decompress(struct libdeflate_decompressor *inflater, const void *from,
                                  size_t size, void *to, size_t room, size_t *written);
uint32_t libdeflate_crc32(uint32_t start, const void *data, size_t size);

static uint32_t checksum(const uint8_t *data, size_t size) {
    return libdeflate_crc32(0, data, size);
}

static bool inflate_exactly(fl_bytes stream, uint8_t *to, size_t size) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater &&
                !libdeflate_deflate_decompress(inflater, stream.data, stream.size, to, size, NULL);
    libdeflate_free_decompressor(inflater);
    return done;
}

const bool fl_has_libdeflate = true;
#else
#define ZLIB_CONST
#include <zlib.h>

static uint32_t checksum(const uint8_t *data, size_t size) {
    return (uint32_t)crc32(0, data, (uInt)size);
}

// Within the limits on files and pixels, both sizes fit 32 bits.
static bool inflate_exactly(fl_bytes stream, uint8_t *to, size_t size) {
    z_stream state = {.next_in = stream.data,
                      .avail_in = (uInt)stream.size,
                      .next_out = to,
                      .avail_out = (uInt)size};
    if (inflateInit2(&state, -MAX_WBITS) != Z_OK) return false;
    bool done = inflate(&state, Z_FINISH) == Z_STREAM_END && !state.avail_out;
    inflateEnd(&state);
    return done;
}

const bool fl_has_libdeflate = false;
#endif

static fl_status join_pixel_chunks(fl_bytes file, fl_arena *arena, fl_bytes *stream) {
    uint8_t *joined = fl_arena_take(arena, file.size);
    if (!joined) return FL_NO_MEMORY;
    *stream = (fl_bytes){joined, 0};
    for (fl_bytes rest = fl_skip(file, FL_PNG_SIGNATURE_BYTES), body;
         fl_next_chunk(&rest, &body);) {
        if (!fl_chunk_is(body, "IDAT")) {
            if (stream->size) break;
            continue;
        }
        if (checksum(body.data - 4, body.size + 4) != fl_big_endian(body.data + body.size, 4))
            return FL_UNSUPPORTED;
        memcpy(joined + stream->size, body.data, body.size);
        stream->size += body.size;
    }
    return stream->size > ZLIB_HEADER_BYTES ? FL_OK : FL_UNSUPPORTED;
}

fl_status fl_read_plain_png(fl_bytes file, fl_shape stored, fl_rect part, fl_arena *arena,
                            fl_image *values) {
    fl_bytes stream;
    FL_TRY(join_pixel_chunks(file, arena, &stream));
    // Each row starts with its filter's number. A row of zeros stands above the first.
    size_t stride = 1 + (size_t)stored.width * stored.channels;
    uint8_t *rows = fl_arena_take(arena, stride * (stored.height + 1));
    if (!rows) return FL_NO_MEMORY;
    rows = (uint8_t *)memset(rows, 0, stride) + stride;
    if (!inflate_exactly(fl_skip(stream, ZLIB_HEADER_BYTES), rows, stride * stored.height))
        return FL_UNSUPPORTED;

    size_t needed = (size_t)(part.x + part.width) * stored.channels;
    for (int y = 0; y < stored.height; y++) {
        uint8_t *row = rows + y * stride;
        if (row[0] > LAST_FILTER) return FL_UNSUPPORTED;
        if (y < part.y + part.height)
            fl_kernels->unfilter(row[0], stored.channels, row + 1 - stride, row + 1, needed);
    }
    *values = fl_image_over(rows + 1, stored, true);
    values->row_stride = (ptrdiff_t)stride;
    values->limit += stored.height - 1 + FL_SLACK;
    return FL_OK;
}
