#include "ops/separable.h"

#include <string.h>

// Working rows for one 8-bit plane. Only a few are live at once, so they stay in cache.
typedef struct {
    const fl_taps *down;
    const fl_row_filter *across;
    const uint8_t **inputs;        // of one output row
    size_t overrun;                // of filter_rows, past a row's end
    uint8_t *wide[FL_FILTER_ROWS]; // as wide as the input, with room for that overrun
    uint8_t *ring;                 // rows as wide as the output
    size_t ring_stride;
    int ring_mask;
} workspace;

static uint8_t *ring_row(const workspace *work, int row) {
    return work->ring + (size_t)(row & work->ring_mask) * work->ring_stride;
}

static void blend_from_plane(const workspace *work, const fl_image *from, int y, uint8_t *to) {
    for (int k = 0; k < work->down->length[y]; k++)
        work->inputs[k] = fl_row(from, 0, work->down->first[y] + k);
    fl_kernels->blend_rows(work->down, y, work->inputs, to, (size_t)from->width);
}

static void filter_into_ring(const workspace *work, const fl_image *from, int first) {
    const uint8_t *in[FL_FILTER_ROWS];
    uint8_t *out[FL_FILTER_ROWS];
    for (int r = 0; r < FL_FILTER_ROWS; r++) {
        in[r] = fl_row(from, 0, fl_min(first + r, from->height - 1));
        if ((size_t)(from->limit - in[r]) < from->width + work->overrun)
            in[r] = memcpy(work->wide[r], in[r], (size_t)from->width);
        out[r] = ring_row(work, first + r);
    }
    fl_kernels->filter_rows(work->across, in, out);
}

static void across_then_down(const workspace *work, const fl_image *from, const fl_image *to) {
    int begin = 0, end = 0; // the ring's rows since the last jump
    for (int y = 0; y < to->height; y++) {
        int first = work->down->first[y], length = work->down->length[y];
        if (first > end || first < fl_max(begin, end - work->ring_mask - 1)) begin = end = first;
        for (; end < first + length; end += FL_FILTER_ROWS) filter_into_ring(work, from, end);
        for (int k = 0; k < length; k++) work->inputs[k] = ring_row(work, first + k);
        fl_kernels->blend_rows(work->down, y, work->inputs, fl_row(to, 0, y), (size_t)to->width);
    }
}

static void down_then_across(const workspace *work, const fl_image *from, const fl_image *to) {
    uint8_t *out[FL_FILTER_ROWS];
    for (int r = 0; r < FL_FILTER_ROWS; r++) out[r] = ring_row(work, r);
    for (int y = 0; y < to->height; y += FL_FILTER_ROWS) {
        int rows = fl_min(FL_FILTER_ROWS, to->height - y);
        for (int r = 0; r < rows; r++) blend_from_plane(work, from, y + r, work->wide[r]);
        fl_kernels->filter_rows(work->across, (const uint8_t *const *)work->wide, out);
        for (int r = 0; r < rows; r++) memcpy(fl_row(to, 0, y + r), out[r], (size_t)to->width);
    }
}

static fl_status prepare(const fl_separable *filter, const fl_pass *pass, workspace *work) {
    const fl_taps *down = &filter->down->fixed;
    *work =
        (workspace){.down = down, .inputs = FL_TAKE(pass->scratch, const uint8_t *, down->stride)};
    if (!work->inputs) return FL_NO_MEMORY;
    if (!filter->across) return FL_OK;

    work->across = fl_kernels->prepare_filter(&filter->across->fixed, pass->scratch);
    work->overrun = FL_SLACK + (size_t)filter->across->fixed.stride;
    for (int r = 0; r < FL_FILTER_ROWS; r++) {
        work->wide[r] = fl_arena_take(pass->scratch, pass->from.width + work->overrun);
        if (!work->wide[r]) return FL_NO_MEMORY;
    }
    int rows = FL_FILTER_ROWS;
    while (!filter->down_first && rows < down->longest + FL_FILTER_ROWS) rows *= 2;
    work->ring_mask = rows - 1;
    work->ring_stride = ((size_t)pass->to.width + 63) / 64 * 64;
    work->ring = fl_arena_take(pass->scratch, work->ring_stride * rows);
    return work->across && work->ring ? FL_OK : FL_NO_MEMORY;
}

static fl_status run_on_bytes(const fl_separable *filter, const fl_pass *pass) {
    workspace work;
    FL_TRY(prepare(filter, pass, &work));
    for (int channel = 0; channel < pass->to.channels; channel++) {
        fl_image from = fl_plane(pass->from, channel), to = fl_plane(pass->to, channel);
        if (!filter->across)
            for (int y = 0; y < to.height; y++)
                blend_from_plane(&work, &from, y, fl_row(&to, 0, y));
        else if (filter->down_first)
            down_then_across(&work, &from, &to);
        else
            across_then_down(&work, &from, &to);
    }
    return FL_OK;
}

static void filter_doubles(const fl_weights *across, const double *from, double *to) {
    const fl_taps *taps = &across->fixed;
    for (int x = 0; x < taps->count; x++) {
        const double *weights = across->exact + (size_t)x * taps->stride,
                     *in = from + taps->first[x];
        double sum = 0;
        for (int k = 0; k < taps->length[x]; k++) sum += weights[k] * in[k];
        to[x] = sum;
    }
}

// Wider types are filtered in doubles, with no rounding between the passes.
static fl_status run_on_doubles(const fl_separable *filter, const fl_pass *pass) {
    const fl_taps *down = &filter->down->fixed;
    size_t width = (size_t)pass->from.width;
    double *row = FL_TAKE(pass->scratch, double, fl_max(pass->from.width, pass->to.width));
    double *sums = FL_TAKE(pass->scratch, double, width);
    if (!row || !sums) return FL_NO_MEMORY;
    for (int channel = 0; channel < pass->to.channels; channel++) {
        for (int y = 0; y < pass->to.height; y++) {
            memset(sums, 0, sizeof *sums * width);
            for (int k = 0; k < down->length[y]; k++) {
                double weight = filter->down->exact[(size_t)y * down->stride + k];
                fl_read_doubles(fl_row(&pass->from, channel, down->first[y] + k), pass->from.dtype,
                                row, width);
                for (size_t x = 0; x < width; x++) sums[x] += weight * row[x];
            }
            if (filter->across) filter_doubles(filter->across, sums, row);
            fl_write_doubles(filter->across ? row : sums, fl_row(&pass->to, channel, y),
                             pass->to.dtype, (size_t)pass->to.width);
        }
    }
    return FL_OK;
}

fl_status fl_run_separable(const fl_separable *filter, const fl_pass *pass) {
    return pass->from.dtype == FL_U8 ? run_on_bytes(filter, pass) : run_on_doubles(filter, pass);
}
