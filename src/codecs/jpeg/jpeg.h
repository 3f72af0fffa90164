#pragma once

#include "codecs/codec.h"

extern const fl_codec fl_jpeg_codec;

const char *fl_jpeg_version(void);
