// The ops that crop, which may pad first or resize afterwards.
#include <math.h>

#include "ops/geometry.h"

FL_OP(center_crop, FL_OP_MOVES_PIXELS, height, width) {
    int height = (int)args->height, width = (int)args->width;
    int across = fl_max(width - draft->size.width, 0);
    int down = fl_max(height - draft->size.height, 0);
    fl_margins margins = {across / 2, down / 2, (across + 1) / 2, (down + 1) / 2};
    FL_TRY(fl_add_pad(draft, margins, FL_CONSTANT, op->fill));
    // rint takes ties to even, as torchvision's Python does.
    int x = (int)rint((draft->size.width - width) / 2.0);
    int y = (int)rint((draft->size.height - height) / 2.0);
    return fl_add_crop(draft, (fl_rect){x, y, width, height});
}

static fl_status add_crop_anywhere(fl_draft *draft, fl_rng *rng, int width, int height) {
    int y = (int)fl_below(rng, draft->size.height - height + 1);
    int x = (int)fl_below(rng, draft->size.width - width + 1);
    return fl_add_crop(draft, (fl_rect){x, y, width, height});
}

FL_RANDOM_OP(random_crop,
             FL_OP_MOVES_PIXELS |
                 FL_IF(fl_padding_fills(args->border, args->margins, args->pads_if_needed),
                       FL_OP_SHOWS_FILL),
             height, width, margins[4], pads_if_needed, border) {
    int height = (int)args->height, width = (int)args->width;
    fl_margins margins = fl_margins_of(args->margins);
    int across = fl_max(width - (draft->size.width + margins.left + margins.right), 0);
    int down = fl_max(height - (draft->size.height + margins.top + margins.bottom), 0);
    if ((across || down) && !args->pads_if_needed)
        return fl_fail(draft->error, FL_INVALID,
                       "RandomCrop wants %dx%d (width x height) of an image of %dx%d; resize it "
                       "first, or pass pad_if_needed=True",
                       width, height, draft->size.width, draft->size.height);
    margins = (fl_margins){margins.left + across, margins.top + down, margins.right + across,
                           margins.bottom + down};
    FL_TRY(fl_add_pad(draft, margins, (fl_border)args->border, op->fill));
    return add_crop_anywhere(draft, rng, width, height);
}

fl_point fl_draw_sides(fl_rng *rng, fl_size size, const double scale[2], const double ratio[2]) {
    double area = (double)size.width * size.height * fl_uniform(rng, scale[0], scale[1]);
    double aspect = exp(fl_uniform(rng, log(ratio[0]), log(ratio[1])));
    return (fl_point){rint(sqrt(area * aspect)), rint(sqrt(area / aspect))};
}

static fl_status add_crop_by_area(fl_draft *draft, fl_rng *rng, const double scale[2],
                                  const double ratio[2]) {
    fl_size size = draft->size;
    for (int attempt = 0; attempt < 10; attempt++) {
        fl_point sides = fl_draw_sides(rng, size, scale, ratio);
        if (sides.x >= 1 && sides.x <= size.width && sides.y >= 1 && sides.y <= size.height)
            return add_crop_anywhere(draft, rng, (int)sides.x, (int)sides.y);
    }
    // No draw fitted: take the largest central part whose aspect is allowed.
    int width = (int)fmax(1, fmin(size.width, rint(size.height * ratio[1])));
    int height = (int)fmax(1, fmin(size.height, rint(size.width / ratio[0])));
    return fl_add_crop(
        draft, (fl_rect){(size.width - width) / 2, (size.height - height) / 2, width, height});
}

FL_RANDOM_OP(random_resized_crop, FL_OP_MOVES_PIXELS, height, width, filter, scale[2], ratio[2]) {
    FL_TRY(add_crop_by_area(draft, rng, args->scale, args->ratio));
    return fl_add_resize(draft, args->width, args->height, (fl_filter)args->filter);
}
