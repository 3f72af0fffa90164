// Random numbers by key. A stream depends on its key alone, never on what was drawn before it.
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state;
} fl_rng;

// SplitMix64.
static inline uint64_t fl_rng_next(fl_rng *rng) {
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

// The key of `key`'s branch number `branch`.
static inline uint64_t fl_key(uint64_t key, uint64_t branch) {
    fl_rng trunk = {key};
    fl_rng leaf = {fl_rng_next(&trunk) ^ branch};
    return fl_rng_next(&leaf);
}

// In [low, high).
static inline double fl_uniform(fl_rng *rng, double low, double high) {
    return low + (high - low) * ((double)(fl_rng_next(rng) >> 11) * 0x1p-53);
}

// In [0, count).
static inline int64_t fl_below(fl_rng *rng, int64_t count) {
    return (int64_t)((unsigned __int128)fl_rng_next(rng) * (uint64_t)count >> 64);
}

// Fills `order` with 0 to count - 1, shuffled.
static inline void fl_permute(fl_rng *rng, int64_t *order, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t other = fl_below(rng, i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}
