// Steps that map each level to another: invert, solarize, posterize, gamma, and the two that
// work from a channel's own levels.
#include <math.h>
#include <string.h>

#include "kernels/kernels.h"
#include "ops/colour.h"
#include "steps/copy.h"

static void mask_bits(const fl_step *step, int channel, const uint8_t *from, uint8_t *to,
                      size_t count) {
    (void)channel;
    double threshold =
        ceil(step->colour.threshold / (step->colour.in_levels ? 1 : step->level) - 1e-9);
    fl_kernels->mask_bytes(from, step->colour.keep, (int)fmin(fmax(threshold, 0), 256), to, count);
}

static fl_status run_bit_mask(const fl_step *step, const fl_pass *pass) {
    return fl_run_by_channel(step, pass, mask_bits);
}

static const fl_step_kind bit_mask_step = {"inverting, solarizing or posterizing", FL_RECOLOURS,
                                           .rowwise = true, .run = run_bit_mask};

// Keeps the bits of `keep`, and inverts from `threshold` up.
FL_OP(mask_bits, FL_OP_MAPS_LEVELS, keep, threshold, in_levels) {
    return fl_add_step(draft, (fl_step){&bit_mask_step, .colour = {.keep = (int)args->keep,
                                                                   .threshold = args->threshold,
                                                                   .in_levels = args->in_levels}});
}

static void map_levels(const fl_step *step, int channel, const uint8_t *from, uint8_t *to,
                       size_t count) {
    const uint8_t *table = step->colour.tables + (step->kind->measure ? 256 * channel : 0);
    fl_kernels->map_bytes(from, table, to, count);
}

static fl_status run_tables(const fl_step *step, const fl_pass *pass) {
    return fl_run_by_channel(step, pass, map_levels);
}

static const fl_step_kind gamma_step = {"RandomGamma", FL_RECOLOURS, .rowwise = true,
                                        .run = run_tables};

FL_RANDOM_OP(gamma, FL_OP_MAPS_LEVELS | FL_IF(args->power[0] == args->power[1], FL_OP_FIXED),
             power[2]) {
    double gamma = fl_uniform(rng, args->power[0], args->power[1]);
    uint8_t *table = fl_arena_take(draft->arena, 256);
    if (!table) return FL_NO_MEMORY;
    for (int level = 0; level < 256; level++)
        table[level] = (uint8_t)(powf((float)level / 255, (float)gamma) * 255 + 1e-4f);
    return fl_add_step(draft, (fl_step){&gamma_step, .colour = {.tables = table}});
}

// Fills a table that comes in as the identity.
typedef void table_maker(const fl_image *image, int channel, uint8_t table[256]);

static fl_status make_tables(fl_step *step, const fl_image *whole, fl_arena *arena,
                             table_maker *make) {
    uint8_t *tables = fl_arena_take(arena, 256 * (size_t)whole->channels);
    if (!tables) return FL_NO_MEMORY;
    fl_image image = *whole;
    fl_join_rows(&image, &image);
    for (int i = 0; i < 256 * image.channels; i++) tables[i] = (uint8_t)i;
    for (int c = 0; c < image.channels; c++) make(&image, c, tables + 256 * c);
    step->colour.tables = tables;
    return FL_OK;
}

static void stretch_to_full_range(const fl_image *image, int channel, uint8_t table[256]) {
    uint8_t range[2] = {255, 0};
    for (int y = 0; y < image->height; y++)
        fl_kernels->extend_range(fl_row(image, channel, y), (size_t)image->width, range);
    if (range[0] == range[1]) return;
    for (int level = range[0]; level <= range[1]; level++)
        table[level] = (uint8_t)(255 * (level - range[0]) / (range[1] - range[0]));
}

static void count_levels(const fl_image *image, int channel, uint32_t counts[256]) {
    enum { WAYS = 8 }; // neighbours are often equal, and would wait for one another's counter
    uint32_t ways[WAYS][256 + 8] = {0};
    for (int y = 0; y < image->height; y++) {
        const uint8_t *row = fl_row(image, channel, y);
        int x = 0;
        for (; x + WAYS <= image->width; x += WAYS)
            for (int way = 0; way < WAYS; way++) ways[way][row[x + way]]++;
        for (; x < image->width; x++) ways[0][row[x]]++;
    }
    memset(counts, 0, 256 * sizeof *counts);
    for (int way = 0; way < WAYS; way++)
        for (int level = 0; level < 256; level++) counts[level] += ways[way][level];
}

static void spread_evenly(const fl_image *image, int channel, uint8_t table[256]) {
    uint32_t counts[256];
    count_levels(image, channel, counts);
    int top = 255;
    while (!counts[top]) top--;
    uint32_t share = ((uint32_t)image->width * (uint32_t)image->height - counts[top]) / 255;
    if (!share) return;
    for (uint32_t level = 0, below = share / 2; level < 256; below += counts[level++])
        table[level] = (uint8_t)(below / share < 255 ? below / share : 255);
}

static fl_status measure_range(fl_step *step, const fl_image *whole, fl_arena *arena) {
    return make_tables(step, whole, arena, stretch_to_full_range);
}

static fl_status measure_histogram(fl_step *step, const fl_image *whole, fl_arena *arena) {
    return make_tables(step, whole, arena, spread_evenly);
}

static const fl_step_kind autocontrast_step = {"RandomAutocontrast",     FL_RECOLOURS,
                                               .rowwise = true,          .needs = fl_needs_all,
                                               .measure = measure_range, .run = run_tables};
static const fl_step_kind equalize_step = {"RandomEqualize",
                                           FL_RECOLOURS,
                                           .rowwise = true,
                                           .needs = fl_needs_all,
                                           .measure = measure_histogram,
                                           .run = run_tables};

FL_OP(autocontrast, FL_OP_MAPS_LEVELS) {
    return fl_add_step(draft, (fl_step){.kind = &autocontrast_step});
}

FL_OP(equalize, FL_OP_MAPS_LEVELS) { return fl_add_step(draft, (fl_step){.kind = &equalize_step}); }
