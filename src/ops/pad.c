// Padding, with a constant or with the image's own border.
#include "steps/copy.h"
#include "ops/geometry.h"

int fl_border_index(int at, int length, fl_border border) {
    if (at >= 0 && at < length) return at;
    if (border == FL_CONSTANT) return -1;
    if (border == FL_EDGE || length == 1) return fl_clamp(at, 0, length - 1);
    int period = border == FL_REFLECT ? 2 * length - 2 : 2 * length;
    int phase = (at % period + period) % period;
    return phase < length ? phase : period - phase - (border == FL_SYMMETRIC);
}

void fl_border_range(int at, int count, int length, fl_border border, int *start, int *covered) {
    int low = fl_clamp(at, 0, length - 1), high = fl_clamp(at + count - 1, 0, length - 1);
    for (int i = at; border > FL_EDGE && i < at + count; i++) {
        int index = fl_border_index(i, length, border);
        low = fl_min(low, index);
        high = fl_max(high, index);
    }
    *start = low;
    *covered = high - low + 1;
}

static fl_rect needs(const fl_step *step, fl_rect wanted) {
    fl_rect needed;
    fl_border_range(wanted.x + step->window.x, wanted.width, step->in.width, step->window.border,
                    &needed.x, &needed.width);
    fl_border_range(wanted.y + step->window.y, wanted.height, step->in.height, step->window.border,
                    &needed.y, &needed.height);
    return needed;
}

// Outputs along one axis whose inputs are evenly spaced: `step` is 1, 0 or -1.
typedef struct {
    int at, count, first, step; // `first` is -1 for the fill
} stretch;

static stretch stretch_from(int at, int end, int offset, int length, fl_border border) {
    int first = fl_border_index(at + offset, length, border);
    if (at + offset >= 0 && at + offset < length)
        return (stretch){at, fl_min(end, length - offset) - at, first, 1};
    if (at + offset < 0) end = fl_min(end, -offset);
    if (border <= FL_EDGE) return (stretch){at, end - at, first, 0};
    stretch found = {at, 1, first, fl_border_index(at + 1 + offset, length, border) - first};
    while (at + found.count < end && fl_border_index(at + found.count + offset, length, border) ==
                                         first + found.count * found.step)
        found.count++;
    return found;
}

// One row of each channel's fill.
static fl_status make_filled(const fl_step *step, const fl_pass *pass, fl_image *filled) {
    int width = pass->to.width;
    double *values = FL_TAKE(pass->scratch, double, width);
    if (!values) return FL_NO_MEMORY;
    FL_TRY(
        fl_image_take(pass->scratch, (fl_shape){width, 1, step->fill.count, step->dtype}, filled));
    for (int c = 0; c < step->fill.count; c++) {
        for (int x = 0; x < width; x++) values[x] = step->fill.values[c];
        fl_write_doubles(values, fl_row(filled, c, 0), step->dtype, (size_t)width);
    }
    filled->row_stride = 0;
    if (step->fill.count == 1) filled->plane_stride = 0;
    return FL_OK;
}

static void copy_block(const fl_pass *pass, const fl_image *filled, stretch x, stretch y) {
    fl_image to = fl_image_part(&pass->to, (fl_rect){x.at, y.at, x.count, y.count}), from = *filled;
    if (x.first >= 0 && y.first >= 0) {
        from = fl_image_part(
            &pass->from, (fl_rect){x.first - pass->from_rect.x, y.first - pass->from_rect.y, 1, 1});
        from.pixel_stride *= x.step;
        from.row_stride *= y.step;
    }
    from.width = to.width, from.height = to.height, from.channels = to.channels;
    fl_copy_image(&from, &to);
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    fl_image filled = {0};
    if (step->fill.count) FL_TRY(make_filled(step, pass, &filled));
    int left = pass->to_rect.x + step->window.x, top = pass->to_rect.y + step->window.y;
    for (stretch y = {0}; y.at + y.count < pass->to.height;) {
        y = stretch_from(y.at + y.count, pass->to.height, top, step->in.height,
                         step->window.border);
        for (stretch x = {0}; x.at + x.count < pass->to.width;) {
            x = stretch_from(x.at + x.count, pass->to.width, left, step->in.width,
                             step->window.border);
            copy_block(pass, &filled, x, y);
        }
    }
    return FL_OK;
}

static const fl_step_kind pad_step = {.name = "padding",
                                      .effect = FL_RESAMPLES,
                                      .needs = needs,
                                      .move = fl_move_by_window,
                                      .clamps_boxes = true,
                                      .run = run};

fl_status fl_add_pad(fl_draft *draft, fl_margins margins, fl_border border, fl_fill fill) {
    // Negative margins cut, before the others add.
    fl_rect kept = {fl_max(-margins.left, 0), fl_max(-margins.top, 0), 0, 0};
    kept.width = draft->size.width - kept.x - fl_max(-margins.right, 0);
    kept.height = draft->size.height - kept.y - fl_max(-margins.bottom, 0);
    fl_size out = {draft->size.width + margins.left + margins.right,
                   draft->size.height + margins.top + margins.bottom};
    FL_TRY(fl_check_size(kept.width, kept.height, FL_INVALID, draft->error));
    FL_TRY(fl_check_size(out.width, out.height, FL_INVALID, draft->error));
    FL_TRY(fl_add_crop(draft, kept));
    if (fl_same_size(out, draft->size)) return FL_OK;
    return fl_add_step(draft,
                       (fl_step){
                           .kind = &pad_step,
                           .out = out,
                           .fill = border == FL_CONSTANT ? fill : (fl_fill){0},
                           .window = {-fl_max(margins.left, 0), -fl_max(margins.top, 0), border},
                       });
}

FL_OP(pad,
      FL_OP_MOVES_PIXELS |
          FL_IF(fl_padding_fills(args->border, args->margins, false), FL_OP_SHOWS_FILL),
      margins[4], border) {
    return fl_add_pad(draft, fl_margins_of(args->margins), (fl_border)args->border, op->fill);
}

FL_OP(pad_if_smaller, FL_OP_MOVES_PIXELS | FL_OP_SHOWS_FILL, height, width) {
    fl_margins margins = {.right = fl_max((int)args->width - draft->size.width, 0),
                          .bottom = fl_max((int)args->height - draft->size.height, 0)};
    return fl_add_pad(draft, margins, FL_CONSTANT, op->fill);
}

FL_RANDOM_OP(zoom_out, FL_OP_MOVES_PIXELS | FL_OP_SHOWS_FILL, factor[2]) {
    double factor = fl_uniform(rng, args->factor[0], args->factor[1]);
    FL_TRY(fl_check_size(draft->size.width * factor, draft->size.height * factor, FL_INVALID,
                         draft->error));
    int across = (int)(draft->size.width * factor) - draft->size.width;
    int down = (int)(draft->size.height * factor) - draft->size.height;
    int left = (int)(across * fl_uniform(rng, 0, 1)), top = (int)(down * fl_uniform(rng, 0, 1));
    return fl_add_pad(draft, (fl_margins){left, top, across - left, down - top}, FL_CONSTANT,
                      op->fill);
}

FL_OP(shift, FL_OP_WARPS, x, y, are_shares) {
    fl_size size = draft->size;
    int x = (int)(float)(args->x * (args->are_shares ? size.width : 1));
    int y = (int)(float)(args->y * (args->are_shares ? size.height : 1));
    FL_TRY(fl_add_pad(draft, (fl_margins){fl_max(x, 0), fl_max(y, 0), fl_max(-x, 0), fl_max(-y, 0)},
                      FL_CONSTANT, op->fill));
    return fl_add_crop(draft, (fl_rect){fl_max(-x, 0), fl_max(-y, 0), size.width, size.height});
}
