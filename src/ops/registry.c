#include "ops/registry.h"

#include <string.h>

// clang-format off
#define OPS(X) \
    X(sequence) X(maybe) X(choice) X(shuffled) X(views) X(python) X(mixup) X(cutmix) \
    X(resize) X(resize_shorter) X(random_resize) X(scale_jitter) X(random_shortest_size) \
    X(center_crop) X(random_crop) X(random_resized_crop) \
    X(pad) X(pad_if_smaller) X(zoom_out) X(shift) X(flip) X(rotate90) \
    X(affine) X(rotation) X(perspective) X(elastic) \
    X(grey) X(adjust) X(shuffle_channels) X(mask_bits) X(gamma) X(autocontrast) X(equalize) \
    X(sharpness) X(blur) X(noise) X(erase) X(normalize) X(to_dtype) X(to_tensor) \
    X(iou_crop) X(clamp_boxes) X(tidy_boxes) X(box_format) \
    X(expect) X(crop) X(orient) X(warp) X(lookup) X(channels) X(paste) X(resize_as_torch) \
    X(box_blur) X(gaussian_boxes) X(as_stored) X(finish) X(transform)
// clang-format on

#define DECLARE(name) extern const fl_op_kind fl_op_##name;
#define LIST(name) &fl_op_##name,

OPS(DECLARE)

const fl_op_kind *fl_find_op(const char *name) {
    static const fl_op_kind *const kinds[] = {OPS(LIST)};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (!strcmp(kinds[i]->name, name)) return kinds[i];
    return NULL;
}
