// From what a file holds to the photo that a mode asks for.
#pragma once

#include "codecs/codec.h"

typedef struct {
    // With no mode a file becomes 8-bit RGB, unless that would destroy its picture.
    enum { FL_NO_MODE, FL_MODE_L, FL_MODE_RGB, FL_MODE_RGBA, FL_UNCHANGED } mode;
    bool has_background;
    uint8_t background[3];
} fl_conversion;

// For an open picture.
fl_status fl_converted_shape(const fl_picture *picture, fl_conversion conversion, fl_shape *shape);
// As a codec's decode.
fl_status fl_decode_converted(fl_picture *picture, fl_conversion conversion, fl_rect part,
                              int reduction, fl_arena *arena, fl_image *image);
