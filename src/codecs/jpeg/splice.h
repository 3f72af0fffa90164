// Handing libjpeg only the blocks of a crop. It takes the crop for a whole baseline picture, and
// asks us for each MCU, which comes from our own Huffman decoders.
#pragma once

#include <stdio.h>

#include <jpeglib.h>

#include "codecs/codec.h"

// Known from the header.
bool fl_can_splice(struct jpeg_decompress_struct *info);

typedef struct fl_splice fl_splice;

// Grows `pixels` up and left to an MCU's corner, and makes them all that libjpeg knows of. Call it
// before jpeg_start_decompress. NULL when memory has run out.
fl_splice *fl_narrow_to_part(struct jpeg_decompress_struct *info, fl_rect *pixels, fl_arena *arena);

// Call it after jpeg_start_decompress. FL_UNSUPPORTED, now, or a call of `give_up`, later, means an
// anomaly in the data. That call must not return.
fl_status fl_start_splice(fl_splice *splice, struct jpeg_decompress_struct *info,
                          fl_picture *picture, void (*give_up)(struct jpeg_decompress_struct *info),
                          fl_arena *arena);
