// Handing libjpeg only the blocks of a crop. It goes through the image's MCUs as usual, but asks us
// for each: those outside the crop cost nothing, and the others are found by the index.
#pragma once

#include <stdio.h>

#include <jpeglib.h>

#include "codecs/jpeg/scan.h"

// Call it after jpeg_start_decompress and jpeg_crop_scanline, which gave `left`. FL_UNSUPPORTED
// leaves the decoder as it was. After FL_OK, an anomaly in the data calls `give_up`, which must
// not return.
fl_status fl_splice(struct jpeg_decompress_struct *info, int left, fl_jpeg_index *index,
                    void (*give_up)(struct jpeg_decompress_struct *info), fl_arena *arena);

// Known from the header.
bool fl_can_splice(struct jpeg_decompress_struct *info);
