// Undoing what a TIFF does to a strip or a tile: its compression, and then its predictor.
#pragma once

#include "base/file.h"

enum {
    FL_UNCOMPRESSED = 1,
    FL_LZW = 5,
    FL_OLD_JPEG,
    FL_JPEG,
    FL_DEFLATE,
    FL_PACKBITS = 32773,
    FL_OLD_DEFLATE = 32946,
};

enum { FL_NO_PREDICTOR = 1, FL_HORIZONTAL, FL_FLOATING_POINT };

bool fl_can_decompress(uint64_t compression);
// False unless the first `needed` bytes come out. `to` has FL_SLACK bytes after its `room`.
bool fl_decompress(int compression, fl_bytes from, uint8_t *to, size_t needed, size_t room);

// In place, on `count` aligned values of `size` bytes, with `samples` to a pixel.
void fl_undo_horizontal(uint8_t *row, int size, int samples, size_t count);
// This one spoils `row`, which must be whole, and writes the values in our byte order.
void fl_undo_floating_point(uint8_t *row, int size, int samples, size_t count, uint8_t *to);
