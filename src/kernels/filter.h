// The two passes of a separable filter over 8-bit rows.
#pragma once

enum { WINDOWS = VEC / WINDOW, WINDOW_LANES = WINDOW / 4 };

// LANES neighbouring outputs. A lane takes two taps at a time: where the lanes' inputs lie close
// together they are picked out of one window of the row, otherwise they are gathered.
typedef struct {
    vu8 control;
    vi32 first;
    int32_t origins[WINDOWS];
} output_group;

struct fl_row_filter {
    int groups, pairs, shift;
    bool windowed;
    output_group *group;
    vi16 *weights; // [group][pair]
};

// Returns whether every lane's first pair lies within its window.
static bool locate_group(const fl_taps *taps, int start, output_group *group) {
    int32_t first[LANES], control[LANES];
    bool fits = true;
    for (int lane = 0; lane < LANES; lane++)
        first[lane] = taps->first[fl_min(start + lane, taps->count - 1)];
    for (int window = 0; window < WINDOWS; window++) {
        int origin = INT32_MAX, begin = window * WINDOW_LANES;
        for (int lane = begin; lane < begin + WINDOW_LANES; lane++)
            origin = fl_min(origin, first[lane]);
        group->origins[window] = origin;
        for (int lane = begin; lane < begin + WINDOW_LANES; lane++) {
            uint32_t offset = (uint32_t)(first[lane] - origin);
            fits &= offset + 1 < WINDOW;
            control[lane] = (int32_t)(0x80018000 + offset * 0x10001);
        }
    }
    group->first = (vi32)load(first, VEC);
    group->control = load(control, VEC);
    return fits;
}

static fl_row_filter *prepare_filter(const fl_taps *taps, fl_arena *arena) {
    int groups = (taps->count + LANES - 1) / LANES, pairs = (taps->longest + 1) / 2;
    fl_row_filter *filter = FL_TAKE(arena, fl_row_filter, 1);
    output_group *group = FL_TAKE(arena, output_group, groups);
    vi16 *weights = FL_TAKE(arena, vi16, (size_t)groups * pairs);
    if (!filter || !group || !weights) return NULL;
    *filter = (fl_row_filter){groups, pairs, taps->shift, true, group, weights};

    for (int g = 0; g < groups; g++) filter->windowed &= locate_group(taps, g * LANES, &group[g]);
    memset(weights + (size_t)(groups - 1) * pairs, 0, sizeof *weights * pairs);
    for (int i = 0; i < taps->count; i++) {
        uint8_t *lane = (uint8_t *)(weights + (size_t)(i / LANES) * pairs) + i % LANES * 4;
        const int16_t *own = taps->weights + (size_t)i * taps->stride;
        for (int pair = 0; pair < pairs; pair++) memcpy(lane + (size_t)pair * VEC, own + 2 * pair, 4);
    }
    return filter;
}

INLINE vi32 add_gathered(vi32 sum, const uint8_t *row, vi32 first, const vi16 *weights, int pairs) {
    for (int pair = 0; pair < pairs; pair += 2) {
        vu32 four = (vu32)gather32(row + 2 * pair, first); // bytes a b c d
        sum = madd(sum, (vi16)((four & 0xff) | (four << 8 & 0xff0000)), weights[pair]); // a b
        if (pair + 1 == pairs) break;
        sum = madd(sum, (vi16)((four >> 16 & 0xff) | (four >> 8 & 0xff0000)), weights[pair + 1]);
    }
    return sum;
}

INLINE void filter_rows_by(const fl_row_filter *filter, const uint8_t *const from[FL_FILTER_ROWS],
                           uint8_t *const to[FL_FILTER_ROWS], bool windowed, int pairs) {
    const uint8_t *const in[] = {from[0], from[1], from[2], from[3]};
    uint8_t *const out[] = {to[0], to[1], to[2], to[3]};
    const int shift = filter->shift, groups = filter->groups;
    const output_group *group = filter->group;
    const vi16 *weights = filter->weights;
    for (int g = 0; g < groups; g++, group++, weights += pairs) {
        byte_sums sums = start_sums(1 << (shift - 1));
        for (int pair = 0; windowed && pair < pairs; pair++) {
#pragma GCC unroll 4
            for (int r = 0; r < FL_FILTER_ROWS; r++) {
                vi16 values = pick(in[r] + 2 * pair, group->origins, group->control);
                sums.part[r] = madd(sums.part[r], values, weights[pair]);
            }
        }
#pragma GCC unroll 4
        for (int r = 0; r < FL_FILTER_ROWS; r++)
            if (!windowed) sums.part[r] = add_gathered(sums.part[r], in[r], group->first, weights, pairs);

        vu8 rows = in_order(pack_sums(sums, shift));
#pragma GCC unroll 4
        for (int r = 0; r < FL_FILTER_ROWS; r++)
            memcpy(out[r] + g * LANES, (uint8_t *)&rows + r * LANES, LANES);
    }
}

static void filter_rows(const fl_row_filter *filter, const uint8_t *const from[FL_FILTER_ROWS],
                        uint8_t *const to[FL_FILTER_ROWS]) {
    if (!filter->windowed)
        filter_rows_by(filter, from, to, false, filter->pairs);
    else if (filter->pairs == 1)
        filter_rows_by(filter, from, to, true, 1);
    else if (filter->pairs == 2)
        filter_rows_by(filter, from, to, true, 2);
    else
        filter_rows_by(filter, from, to, true, filter->pairs);
}

INLINE void blend_rows_by(const uint8_t *const *restrict from, const int16_t *restrict weights,
                          int length, int shift, uint8_t *restrict to, size_t count) {
    FOR_VECTORS(count, VEC, {
        byte_sums sums = start_sums(1 << (shift - 1));
        for (int k = 0; k < length; k += 2) {
            int32_t pair;
            memcpy(&pair, weights + k, sizeof pair);
            vu8 upper = load(from[k] + at, some);
            vu8 lower = load(from[fl_min(k + 1, length - 1)] + at, some);
            sums = add_weighted(sums, upper, lower, (vi16)splat32(pair));
        }
        store(to + at, pack_sums(sums, shift), some);
    });
}

static void blend_rows(const uint8_t *const *from, const int16_t *weights, int length, int shift,
                       uint8_t *to, size_t count) {
    if (length == 1)
        memcpy(to, from[0], count); // weights add up to one
    else if (length == 2)
        blend_rows_by(from, weights, 2, shift, to, count);
    else if (length == 3)
        blend_rows_by(from, weights, 3, shift, to, count);
    else
        blend_rows_by(from, weights, length, shift, to, count);
}
