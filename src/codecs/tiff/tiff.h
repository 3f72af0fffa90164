#pragma once

#include "codecs/codec.h"
#include "codecs/tiff/directory.h"

extern const fl_codec fl_tiff_codec;
