// Every kind of op, by name.
#pragma once

#include "steps/op.h"

// NULL if there is no such kind.
const fl_op_kind *fl_find_op(const char *name);
