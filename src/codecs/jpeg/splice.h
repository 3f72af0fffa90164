// Handing libjpeg only the blocks of a crop. It goes through the image's MCUs as usual, but asks us
// for each: those outside the crop cost nothing, and the others come from our own Huffman
// decoders.
#pragma once

#include <stdio.h>

#include <jpeglib.h>

#include "codecs/codec.h"

// Known from the header.
bool fl_can_splice(struct jpeg_decompress_struct *info);

// libjpeg would read a progressive file whole before it asked for an MCU. This swaps the file for
// the header of a baseline one with the same frame, and no data. `header` must outlive the decoder.
enum { FL_POSE_BYTES = 40 };
void fl_pose_as_baseline(struct jpeg_decompress_struct *info, uint8_t header[FL_POSE_BYTES]);

// Call it after jpeg_start_decompress and jpeg_crop_scanline. Only blocks under `pixels` will be
// right. FL_UNSUPPORTED, now, or a call of `give_up`, later, means an anomaly in the data. That
// call must not return.
fl_status fl_splice(struct jpeg_decompress_struct *info, fl_picture *picture, bool is_progressive,
                    fl_rect pixels, void (*give_up)(struct jpeg_decompress_struct *info),
                    fl_arena *arena);
