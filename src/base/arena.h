// Scratch memory that is taken piece by piece and given back all at once.
#pragma once

#include <stddef.h>

// Every piece is aligned to this, and followed by this many bytes that kernels may overrun.
#define FL_SLACK 128

typedef struct {
    struct fl_block *block;
    size_t taken;     // since the last reset, over all blocks
    unsigned sparing; // resets in a row that left most of a large block unused
} fl_arena;

static inline size_t fl_round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

// NULL when memory has run out.
void *fl_arena_take(fl_arena *arena, size_t bytes);
#define FL_TAKE(arena, type, count) ((type *)fl_arena_take(arena, sizeof(type) * (size_t)(count)))

// Keeps enough memory for the same work again, so that a steady load touches no fresh pages.
void fl_arena_reset(fl_arena *arena);
void fl_arena_free(fl_arena *arena);
