#include "codecs/png/plain.h"

#include "codecs/inflate.h"
#include "codecs/png/chunks.h"
#include "kernels/kernels.h"
#include "steps/copy.h"

enum { ZLIB_HEADER_BYTES = 2, LAST_FILTER = 4 };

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
        if (fl_crc32(body.data - 4, body.size + 4) != fl_big_endian(body.data + body.size, 4))
            return FL_UNSUPPORTED;
        memcpy(joined + stream->size, body.data, body.size);
        stream->size += body.size;
    }
    return stream->size > ZLIB_HEADER_BYTES ? FL_OK : FL_UNSUPPORTED;
}

fl_status fl_read_plain_png(fl_bytes file, fl_shape stored, fl_rect part, bool is_strict,
                            fl_arena *arena, fl_image *values) {
    fl_bytes stream;
    FL_TRY(join_pixel_chunks(file, arena, &stream));
    // Each row starts with its filter's number. A row of zeros stands above the first.
    int value_bytes = fl_dtype_size(stored.dtype), pixel_bytes = stored.channels * value_bytes;
    size_t stride = 1 + (size_t)stored.width * pixel_bytes, size = stride * stored.height, written;
    uint8_t *rows = fl_arena_take(arena, stride + size);
    if (!rows) return FL_NO_MEMORY;
    rows = (uint8_t *)memset(rows, 0, stride) + stride;
    // The chunks' checksums cover the same bytes as the stream's own.
    if (!is_strict) stream = fl_skip(stream, ZLIB_HEADER_BYTES);
    if (!fl_inflate(stream, is_strict, rows, size, &written) || written < size)
        return FL_UNSUPPORTED;

    size_t needed = (size_t)(part.x + part.width) * pixel_bytes;
    for (int y = 0; y < stored.height; y++) {
        uint8_t *row = rows + y * stride;
        if (row[0] > LAST_FILTER) return FL_UNSUPPORTED;
        if (y < part.y + part.height)
            fl_kernels->unfilter(row[0], pixel_bytes, row + 1 - stride, row + 1, needed);
    }
    *values = fl_image_over(rows + 1, stored, true);
    values->row_stride = (ptrdiff_t)stride;
    values->limit += stored.height - 1 + FL_SLACK;
    *values = fl_image_part(values, part);
    if (value_bytes == 1) return FL_OK;

    // Wider values are big-endian, and at odd addresses.
    fl_image from = *values;
    FL_TRY(fl_image_take(arena, fl_shape_of(&from), values));
    fl_copy_image(&from, values);
    fl_kernels->swap_bytes(values->data, 2, fl_shape_bytes(fl_shape_of(values)) / 2);
    return FL_OK;
}
