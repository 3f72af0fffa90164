// What a PNG's other chunks say. They may follow the pixels, where libpng would see them too late.
#pragma once

#include "codecs/codec.h"

// Sets the picture's orientation and pages, and holds its text to the limit.
fl_status fl_read_png_metadata(fl_picture *picture);
