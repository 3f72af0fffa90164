// The thread pool. All threads work on the oldest batch, a sample at a time.
// While storage is slow to answer, extra threads, the fetchers, read samples' files and hand them
// over. Only the pool's own threads compute.
#pragma once

#include "engine/mix.h"
#include "engine/sample.h"

typedef struct fl_pool fl_pool;

typedef struct fl_batch {
    // Given, and left alone by the caller from submit until the batch is done.
    fl_sample *samples;
    const fl_mix *mix; // instead of samples
    int count;

    // The pool's own.
    struct fl_batch *later;
    int claimed; // samples taken so far; atomic
    int workers;
    bool done; // atomic
} fl_batch;

// Returns 0 or an errno value.
int fl_pool_start(int threads, fl_pool **pool);
// An `urgent` batch goes ahead of the others. A batch that is done may be submitted again.
void fl_pool_submit(fl_pool *pool, fl_batch *batch, bool urgent);
// Returns whether the batch is done.
bool fl_pool_wait(fl_pool *pool, fl_batch *batch, double seconds);
// The time spent so far, over all threads, and how many there are now.
fl_times fl_pool_times(fl_pool *pool);
int fl_pool_threads(fl_pool *pool);
// Samples that no thread has begun are left out. The batch is done when the others are.
void fl_pool_cancel(fl_pool *pool, fl_batch *batch);
// Cancels every batch. Threads still busy after `seconds` end by themselves. Call it once.
void fl_pool_stop(fl_pool *pool, double seconds);
// After fl_pool_stop: frees the pool, or leaves that to its last thread.
void fl_pool_release(fl_pool *pool);

// Once true, the pool will not touch the batch again.
static inline bool fl_batch_is_done(const fl_batch *batch) {
    return __atomic_load_n(&batch->done, __ATOMIC_ACQUIRE);
}
