#include "ops/registry.h"

#include <string.h>

// clang-format off
#define OPS(X) \
    X(fl_op_sequence) X(fl_op_maybe) X(fl_op_choice) X(fl_op_shuffled) X(fl_op_python) \
    X(fl_op_views) X(fl_op_tidy_boxes) X(fl_op_iou_crop) X(fl_op_zoom_out) X(fl_op_shift) X(fl_op_erase) \
    X(fl_op_resize) X(fl_op_resize_shorter) X(fl_op_random_resize) X(fl_op_scale_jitter) \
    X(fl_op_random_shortest_size) X(fl_op_random_resized_crop) \
    X(fl_op_center_crop) X(fl_op_random_crop) X(fl_op_pad) X(fl_op_pad_if_smaller) \
    X(fl_op_flip) X(fl_op_rotate90) \
    X(fl_op_affine) X(fl_op_rotation) X(fl_op_perspective) X(fl_op_elastic) \
    X(fl_op_grey) X(fl_op_adjust) X(fl_op_shuffle_channels) X(fl_op_sharpness) \
    X(fl_op_mask_bits) X(fl_op_gamma) X(fl_op_autocontrast) X(fl_op_equalize) \
    X(fl_op_blur) X(fl_op_noise) \
    X(fl_op_normalize) X(fl_op_to_dtype) X(fl_op_to_tensor)
// clang-format on

#define DECLARE(kind) extern const fl_op_kind kind;
#define LIST(kind) &kind,

OPS(DECLARE)

const fl_op_kind *fl_find_op(const char *name) {
    static const fl_op_kind *const kinds[] = {OPS(LIST)};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (!strcmp(kinds[i]->name, name)) return kinds[i];
    return NULL;
}
