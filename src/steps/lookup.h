// The step that replaces each byte with its entry in a table of any dtype.
#pragma once

#include "steps/step.h"

extern const fl_step_kind fl_lookup_step;
