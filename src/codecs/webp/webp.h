#pragma once

#include "codecs/codec.h"
#include "codecs/webp/libwebp.h"

extern const fl_codec fl_webp_codec;

// Until this is set, every WebP goes to the fallback.
extern fl_webp_library fl_libwebp;
