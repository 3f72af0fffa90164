// Padding, with a constant or with the image's own border.
#include <string.h>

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

// How each output row is put together: columns [begin, end) are copied in one piece.
typedef struct {
    int width, begin, end;
    size_t size;
    const int *columns;    // of the input, for each output column
    const uint8_t *filled; // a whole row of the fill, or NULL where the border shows instead
} row_layout;

static void pad_margin(const row_layout *layout, const uint8_t *from, uint8_t *to, int begin,
                       int end) {
    size_t size = layout->size;
    if (layout->filled)
        memcpy(to + begin * size, layout->filled, (end - begin) * size);
    else if (size == 1)
        for (int x = begin; x < end; x++) to[x] = from[layout->columns[x]];
    else
        for (int x = begin; x < end; x++)
            memcpy(to + x * size, from + layout->columns[x] * size, size);
}

static void pad_plane(const fl_step *step, const fl_pass *pass, const row_layout *layout,
                      int channel) {
    for (int y = 0; y < pass->to.height; y++) {
        uint8_t *to = fl_row(&pass->to, channel, y);
        int row = fl_border_index(pass->to_rect.y + y + step->window.y, step->in.height,
                                  step->window.border);
        if (row < 0) {
            pad_margin(layout, NULL, to, 0, layout->width);
            continue;
        }
        const uint8_t *from = fl_row(&pass->from, channel, row - pass->from_rect.y);
        pad_margin(layout, from, to, 0, layout->begin);
        if (layout->begin < layout->end)
            memcpy(to + layout->begin * layout->size,
                   from + layout->columns[layout->begin] * layout->size,
                   (layout->end - layout->begin) * layout->size);
        pad_margin(layout, from, to, layout->end, layout->width);
    }
}

static fl_status run(const fl_step *step, const fl_pass *pass) {
    int width = pass->to.width, left = pass->to_rect.x + step->window.x;
    int *columns = FL_TAKE(pass->scratch, int, width);
    double *values = FL_TAKE(pass->scratch, double, width);
    uint8_t *filled = (uint8_t *)FL_TAKE(pass->scratch, double, width);
    if (!columns || !values || !filled) return FL_NO_MEMORY;
    for (int x = 0; x < width; x++)
        columns[x] =
            fl_border_index(left + x, step->in.width, step->window.border) - pass->from_rect.x;

    row_layout layout = {
        .width = width,
        .begin = fl_clamp(-left, 0, width),
        .end = fl_clamp(step->in.width - left, 0, width),
        .size = (size_t)fl_dtype_size(step->dtype),
        .columns = columns,
        .filled = step->window.border == FL_CONSTANT ? filled : NULL,
    };
    for (int channel = 0; channel < pass->to.channels; channel++) {
        for (int x = 0; x < width; x++) values[x] = fl_fill_of(&step->fill, channel);
        fl_write_doubles(values, filled, step->dtype, (size_t)width);
        pad_plane(step, pass, &layout, channel);
    }
    return FL_OK;
}

static const fl_step_kind pad_step = {
    .name = "padding", .effect = FL_RESAMPLES, .needs = needs, .run = run};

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

// left, top, right, bottom, border
static fl_status draw_pad(const fl_op *op, fl_rng *rng, fl_draft *draft) {
    (void)rng;
    const double *args = op->args;
    fl_margins margins = {(int)args[0], (int)args[1], (int)args[2], (int)args[3]};
    return fl_add_pad(draft, margins, (fl_border)args[4], op->fill);
}

const fl_op_kind fl_op_pad = {"pad", .draw = draw_pad};
