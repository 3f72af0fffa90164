#pragma once

#include "codecs/codec.h"

extern const fl_codec fl_png_codec;

const char *fl_png_version(void);
const char *fl_zlib_version(void);
