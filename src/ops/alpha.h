// Pillow resamples a photo that has alpha with its colours premultiplied, so that those of
// transparent pixels do not bleed into their neighbours. These steps go before and after.
#pragma once

#include "steps/step.h"

extern const fl_step_kind fl_premultiply_step, fl_unpremultiply_step;

// `value` / 255, rounded.
static inline uint8_t fl_over_255(unsigned value) { return (uint8_t)((value + 127) / 255); }
