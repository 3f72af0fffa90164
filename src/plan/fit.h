// Fitting a sample's drawn steps to one of its fields.
#pragma once

#include "plan/plan.h"

// Adds the steps that the field takes, and sets the channels and dtype of `result`.
fl_status fl_fit_steps(const fl_draft *drawn, const fl_field *field, const fl_origin *origin,
                       fl_draft *draft, fl_shape *result);
