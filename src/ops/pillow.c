#include "ops/pillow.h"

int fl_pillow_version = 1301;

bool fl_pillow_goes_down_first(fl_size in, fl_size out) {
    if (fl_pillow_version >= 1300) return in.height - out.height > 2 * (in.width - out.width);
    return fl_pillow_version >= 1202 && in.height > 100 * (int64_t)in.width;
}

fl_blend fl_pillow_blend(double factor) {
    return (fl_blend){factor, .rounds = fl_pillow_version >= 1301};
}

uint8_t fl_pillow_stretch(int level, int low, int high) {
    if (fl_pillow_version >= 1301) return (uint8_t)(255 * (level - low) / (high - low));
    double scale = 255.0 / (high - low), offset = -low * scale; // can fall just short of a level
    return (uint8_t)(level * scale + offset);
}
