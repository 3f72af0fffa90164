// What a photo's stored numbers stand for. ToTensor, ToDtype and Normalize only change this note;
// the arithmetic is put off until a step needs it, usually the one that writes the batch.
#pragma once

#include "steps/step.h"

struct fl_values {
    fl_dtype stored, meant;
    int channels;
    fl_meaning meaning;
    double level;         // meant = stored * level, unless normalised
    double *scale, *bias; // once normalised: meant = stored * scale + bias, by channel
    double byte_level;    // one 8-bit level, in stored numbers that were 8-bit once; else 0
    bool was_normalised;  // stays set once the arithmetic is done
    fl_arena *arena;
};

extern const fl_step_kind fl_convert_step;

fl_values fl_plain_values(fl_dtype dtype, int channels, fl_arena *arena);

static inline bool fl_values_pending(const fl_values *values) {
    return values->scale || values->level != 1 || values->stored != values->meant;
}

// Gives each channel a `scale` and a `bias`, if it has none yet.
fl_status fl_spell_out(fl_values *values);

// Adds the step that does the arithmetic and leaves `dtype`.
fl_status fl_add_conversion(fl_draft *draft, fl_values *values, fl_dtype dtype);
// Does so at once where the values are meant to be integers, and that would round or clamp them.
fl_status fl_settle_integers(fl_draft *draft, fl_values *values);
// Undoes a conversion for a colour step. It needs a `byte_level`, and values that were never
// normalised.
fl_status fl_add_return_to_bytes(fl_draft *draft, fl_values *values);
