#include "ops/op.h"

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

fl_status fl_draw(const fl_op *op, fl_draft *draft) {
    // A container's choice does not depend on the image, so every stage finds the same path.
    bool is_skipped = draft->stages_to_skip && !op->child_count && op->kind != &fl_op_python;
    if (draft->paused_at || is_skipped) return FL_OK;
    draft->past_fixed |= op->draws;
    if (op->kind->step)
        return fl_add_step(draft, (fl_step){op->kind->step, .given = {op->args, op->arg_count}});
    fl_rng rng = {fl_key(draft->key, (uint64_t)op->number)};
    return op->kind->draw(op, &rng, draft);
}
