// One build of the kernels. setup.py compiles this file once per instruction set, with FL_SIMD
// naming the header of primitives.
#include "kernels/kernels.h"

#include FL_SIMD
#include "kernels/simd/common.h"

#include "kernels/convert.h"
#include "kernels/filter.h"
#include "kernels/layout.h"

const fl_kernel_table VARIANT_TABLE = {
    .name = VARIANT_NAME,
    .prepare_filter = prepare_filter,
    .filter_rows = filter_rows,
    .blend_rows = blend_rows,
    .to_float = to_float,
    .to_int64 = to_int64,
    .grey = grey,
    .split = split,
    .merge = merge,
    .mirror = mirror,
    .transpose = transpose,
};
