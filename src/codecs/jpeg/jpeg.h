#pragma once

#include "codecs/codec.h"

extern const fl_codec fl_jpeg_codec;

const char *fl_jpeg_version(void);

// Of coded data. Below this, making our Huffman tables costs more than they save.
extern size_t fl_least_bytes_to_seek;
