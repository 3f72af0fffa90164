#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
// A block for each piece, so that the sanitizer sees its end.
static const size_t SMALLEST_BLOCK = 0;
static void *take_memory(size_t bytes) { return aligned_alloc(FL_SLACK, bytes); }
static void give_back(void *memory, size_t bytes) { (void)bytes, free(memory); }
#else
static const size_t SMALLEST_BLOCK = 256 << 10;

// malloc would keep the blocks of threads that have ended, in a heap for each.
static void *take_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void give_back(void *memory, size_t bytes) { munmap(memory, bytes); }
#endif

enum {
    LARGE_BLOCK = 16 << 20,
    SPARING_RESETS = 256, // after which one huge image is no longer worth its memory
};

struct fl_block {
    struct fl_block *previous;
    size_t capacity, used;
    _Alignas(FL_SLACK) uint8_t bytes[];
};

static struct fl_block *add_block(fl_arena *arena, size_t capacity) {
    capacity = fl_round_up(capacity < SMALLEST_BLOCK ? SMALLEST_BLOCK : capacity, FL_SLACK);
    struct fl_block *block = take_memory(sizeof *block + capacity);
    if (!block) return NULL;
    *block = (struct fl_block){.previous = arena->block, .capacity = capacity};
    return arena->block = block;
}

void *fl_arena_take(fl_arena *arena, size_t bytes) {
    if (bytes > SIZE_MAX / 4) return NULL;
    bytes = fl_round_up(bytes, FL_SLACK) + FL_SLACK;
    struct fl_block *block = arena->block;
    if (!block || block->capacity - block->used < bytes || SMALLEST_BLOCK == 0)
        block = add_block(arena, bytes);
    if (!block) return NULL;
    block->used += bytes;
    arena->taken += bytes;
    return block->bytes + block->used - bytes;
}

void fl_arena_reset(fl_arena *arena) {
    struct fl_block *block = arena->block;
    if (!block) return;
    size_t taken = arena->taken;
    int spared = block->capacity > LARGE_BLOCK && taken < block->capacity / 4;
    arena->sparing = spared ? arena->sparing + 1 : 0;
    arena->taken = block->used = 0;
    if (block->previous || arena->sparing > SPARING_RESETS) {
        fl_arena_free(arena);
        add_block(arena, taken + taken / 4); // if this fails, so will the next take
    }
}

void fl_arena_free(fl_arena *arena) {
    for (struct fl_block *block = arena->block, *previous; block; block = previous) {
        previous = block->previous;
        give_back(block, sizeof *block + block->capacity);
    }
    *arena = (fl_arena){0};
}
