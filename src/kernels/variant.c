// One build of the kernels. setup.py compiles this file once per instruction set, with FL_SIMD
// naming the header of primitives.
#include "kernels/kernels.h"

#include FL_SIMD
#include "kernels/simd/common.h"

#include "kernels/colour.h"
#include "kernels/convert.h"
#include "kernels/filter.h"
#include "kernels/huffman.h"
#include "kernels/layout.h"
#include "kernels/lookup.h"
#include "kernels/markers.h"
#include "kernels/noise.h"
#include "kernels/progressive.h"
#include "kernels/unfilter.h"
#include "kernels/warp.h"

const fl_kernel_table VARIANT_TABLE = {
    .name = VARIANT_NAME,
    .prepare_filter = prepare_filter,
    .filter_rows = filter_rows,
    .blend_rows = blend_rows,
    .to_float = to_float,
    .to_int64 = to_int64,
    .grey = grey,
    .blend_floats = blend_floats,
    .end_cold_writes = end_cold_writes,
    .sum_of_grey = sum_of_grey,
    .extend_range = extend_range,
    .map_bytes = map_bytes,
    .map_plane = map_plane,
    .blend_box = blend_box,
    .mask_bytes = mask_bytes,
    .stretch = stretch,
    .saturate = saturate,
    .sharpen = sharpen,
    .turn_hue = turn_hue,
    .uniform_noise = uniform_noise,
    .normal_noise = normal_noise,
    .add_noise = add_noise,
    .locate_along = locate_along,
    .locate_projected = locate_projected,
    .locate_displaced = locate_displaced,
    .sample = sample,
    .pack = pack,
    .split = split,
    .split_words = split_words,
    .reverse = reverse,
    .swap_bytes = swap_bytes,
    .merge = merge,
    .copy = copy,
    .find_marker = find_marker,
    .unfilter = unfilter,
    .unstuff = unstuff,
    .decode_mcu = decode_mcu,
    .skip_mcus = skip_mcus,
    .read_dcs = read_dcs,
    .read_bands = read_bands,
    .mirror = mirror,
    .transpose = transpose,
};
