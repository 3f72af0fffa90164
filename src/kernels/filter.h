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
    int groups, pairs;
    bool windowed;
    output_group *group;
    vi16 *weights, *low; // [group][pair]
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

static vi16 *lay_out(const fl_row_filter *filter, const fl_taps *taps, const int16_t *weights,
                     fl_arena *arena) {
    size_t pairs = (size_t)filter->pairs;
    vi16 *vectors = FL_TAKE(arena, vi16, filter->groups * pairs);
    if (!vectors) return NULL;
    memset(vectors + (filter->groups - 1) * pairs, 0, sizeof *vectors * pairs);
    for (int i = 0; i < taps->count; i++, weights += taps->stride) {
        uint8_t *lane = (uint8_t *)(vectors + i / LANES * pairs) + i % LANES * 4;
        for (size_t pair = 0; pair < pairs; pair++)
            memcpy(lane + pair * VEC, weights + 2 * pair, 4);
    }
    return vectors;
}

static fl_row_filter *prepare_filter(const fl_taps *taps, fl_arena *arena) {
    int groups = fl_divide_up(taps->count, LANES);
    fl_row_filter *filter = FL_TAKE(arena, fl_row_filter, 1);
    output_group *group = FL_TAKE(arena, output_group, groups);
    if (!filter || !group) return NULL;
    *filter = (fl_row_filter){groups, (taps->longest + 1) / 2, true, .group = group};
    for (int g = 0; g < groups; g++) filter->windowed &= locate_group(taps, g * LANES, &group[g]);
    if (taps->low && !(filter->low = lay_out(filter, taps, taps->low, arena))) return NULL;
    return (filter->weights = lay_out(filter, taps, taps->weights, arena)) ? filter : NULL;
}

// Sums under the weights' high and low parts.
typedef struct {
    byte_sums high, low;
} split_sums;

INLINE split_sums start_split(void) {
    return (split_sums){start_sums(1 << (FL_WEIGHT_BITS - 1)), start_sums(0)};
}

INLINE vu8 pack_split(split_sums sums) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) sums.high.part[i] += sums.low.part[i] >> 8;
    return pack_sums(sums.high, FL_WEIGHT_BITS);
}

INLINE vi16 pair_of_inputs(const uint8_t *row, const output_group *group, bool windowed) {
    if (windowed) return pick(row, group->origins, group->control);
    vu32 four = (vu32)gather32(row, group->first);
    return (vi16)((four & 0xff) | (four << 8 & 0xff0000));
}

INLINE void filter_rows_by(const fl_row_filter *filter, const uint8_t *const from[FL_FILTER_ROWS],
                           uint8_t *const to[FL_FILTER_ROWS], bool windowed, bool fine, int pairs) {
    const uint8_t *const in[] = {from[0], from[1], from[2], from[3]};
    uint8_t *const out[] = {to[0], to[1], to[2], to[3]};
    const fl_row_filter own = *filter;
    for (size_t g = 0; g < (size_t)own.groups; g++) {
        split_sums sums = start_split();
        for (int pair = 0; pair < pairs; pair++) {
#pragma GCC unroll 4
            for (int r = 0; r < FL_FILTER_ROWS; r++) {
                vi16 inputs = pair_of_inputs(in[r] + 2 * pair, &own.group[g], windowed);
                sums.high.part[r] = madd(sums.high.part[r], inputs, own.weights[g * pairs + pair]);
                if (fine)
                    sums.low.part[r] = madd(sums.low.part[r], inputs, own.low[g * pairs + pair]);
            }
        }
        vu8 rows = in_order(pack_split(sums));
#pragma GCC unroll 4
        for (int r = 0; r < FL_FILTER_ROWS; r++)
            memcpy(out[r] + g * LANES, (uint8_t *)&rows + r * LANES, LANES);
    }
}

// Constant arguments let the compiler make a tight loop of each common case.
static void filter_rows(const fl_row_filter *filter, const uint8_t *const from[FL_FILTER_ROWS],
                        uint8_t *const to[FL_FILTER_ROWS]) {
    if (!filter->windowed)
        filter_rows_by(filter, from, to, false, filter->low, filter->pairs);
    else if (!filter->low)
        filter_rows_by(filter, from, to, true, false, filter->pairs);
    else if (filter->pairs == 1)
        filter_rows_by(filter, from, to, true, true, 1);
    else if (filter->pairs == 2)
        filter_rows_by(filter, from, to, true, true, 2);
    else
        filter_rows_by(filter, from, to, true, true, filter->pairs);
}

INLINE vi16 splat_pair(const int16_t *weights) {
    int32_t pair;
    memcpy(&pair, weights, sizeof pair);
    return (vi16)splat32(pair);
}

INLINE void blend_rows_by(const uint8_t *const *restrict from, const int16_t *restrict weights,
                          const int16_t *restrict low, bool fine, int length, uint8_t *restrict to,
                          size_t count) {
    FOR_VECTORS(count, VEC, {
        split_sums sums = start_split();
        for (int k = 0; k < length; k += 2) {
            vu8 upper = load(from[k] + at, some);
            vu8 lower = load(from[fl_min(k + 1, length - 1)] + at, some);
            sums.high = add_weighted(sums.high, upper, lower, splat_pair(weights + k));
            if (fine) sums.low = add_weighted(sums.low, upper, lower, splat_pair(low + k));
        }
        store(to + at, pack_split(sums), some);
    });
}

static void blend_rows(const fl_taps *taps, int index, const uint8_t *const *from, uint8_t *to,
                       size_t count) {
    size_t own = (size_t)index * taps->stride;
    int length = taps->length[index];
    if (length == 1)
        memcpy(to, from[0], count); // weights add up to one
    else if (!taps->low)
        blend_rows_by(from, taps->weights + own, NULL, false, length, to, count);
    else if (length == 2)
        blend_rows_by(from, taps->weights + own, taps->low + own, true, 2, to, count);
    else if (length == 3)
        blend_rows_by(from, taps->weights + own, taps->low + own, true, 3, to, count);
    else
        blend_rows_by(from, taps->weights + own, taps->low + own, true, length, to, count);
}

// Of 16-bit pairs of sums, (inner, outer). The weights are taken 12 bits at a time.
INLINE vi32 box_mean(vi16 sums, vi16 high, vi16 low) {
    vi32 coarse = madd(splat32(1 << 11), sums, high);
    return (coarse + (madd((vi32){0}, sums, low) >> 12)) >> 12;
}

static void blend_box(const uint8_t *const *from, int length, uint32_t inner, uint32_t outer,
                      uint8_t *to, size_t count) {
    const vi16 high = weight_pair((int)(inner >> 12), (int)(outer >> 12));
    const vi16 low = weight_pair((int)(inner & 0xfff), (int)(outer & 0xfff));
    FOR_VECTORS(count, VEC, {
        vu8 first = load(from[0] + at, some), last = load(from[length - 1] + at, some);
        vi16 ends[] = {low_half(first) + low_half(last), high_half(first) + high_half(last)};
        vi16 sums[2] = {0};
        for (int k = 1; k < length - 1; k++) {
            vu8 bytes = load(from[k] + at, some);
            sums[0] += low_half(bytes), sums[1] += high_half(bytes);
        }
        for (int half = 0; half < 2; half++)
            sums[half] = pack16(box_mean(zip16_low(sums[half], ends[half]), high, low),
                                box_mean(zip16_high(sums[half], ends[half]), high, low));
        store(to + at, pack8(sums[0], sums[1]), some);
    });
}

static void blend_floats(const float *const *from, const float *weights, int length, float *to,
                         size_t count) {
    enum { AT_ONCE = 4 }; // independent sums, to hide the latency of an add
    if (count < AT_ONCE * LANES) {
        for (size_t x = 0; x < count; x++) {
            to[x] = 0;
            for (int k = 0; k < length; k++) to[x] += from[k][x] * weights[k];
        }
        return;
    }
    FOR_VECTORS(count, AT_ONCE * LANES, {
        vf32 sums[AT_ONCE] = {0};
        for (int k = 0; k < length; k++)
            for (int i = 0; i < AT_ONCE; i++)
                sums[i] += (vf32)load(from[k] + at + i * LANES, VEC) * weights[k];
        memcpy(to + at, sums, some * sizeof *to);
    });
}
