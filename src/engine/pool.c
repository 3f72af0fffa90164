#include "engine/pool.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

struct fl_pool {
    pthread_mutex_t lock; // guards all that follows, and the batches' non-atomic fields
    pthread_cond_t has_work, has_news;
    fl_batch *oldest, *newest; // the batches that have samples left to claim
    bool stopping, abandoned;
    int live, started;
    pthread_t threads[];
};

static void free_pool(fl_pool *pool) {
    pthread_cond_destroy(&pool->has_work);
    pthread_cond_destroy(&pool->has_news);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

// Hands out no more of the batch, and finishes it if nobody is at work on it.
static void retire(fl_pool *pool, fl_batch *batch) {
    __atomic_store_n(&batch->claimed, batch->count, __ATOMIC_RELAXED);
    fl_batch **link = &pool->oldest, *earlier = NULL;
    for (; *link && *link != batch; link = &earlier->later) earlier = *link;
    if (*link) {
        *link = batch->later;
        if (pool->newest == batch) pool->newest = earlier;
    }
    if (batch->workers) return;
    __atomic_store_n(&batch->done, true, __ATOMIC_RELEASE);
    pthread_cond_broadcast(&pool->has_news);
}

static void note_failure(fl_pool *pool, fl_batch *batch, int sample, const fl_failure *failure) {
    pthread_mutex_lock(&pool->lock);
    if (sample < batch->failed) {
        batch->failed = sample;
        batch->failure = *failure;
    }
    pthread_mutex_unlock(&pool->lock);
}

static void work_on(fl_pool *pool, fl_batch *batch, fl_scratch *scratch) {
    fl_failure failure;
    while (!__atomic_load_n(&pool->stopping, __ATOMIC_RELAXED)) {
        int sample = __atomic_fetch_add(&batch->claimed, 1, __ATOMIC_RELAXED);
        if (sample >= batch->count) return;
        if (batch->mix)
            fl_run_mix(batch->mix, sample);
        else if (fl_load_sample(&batch->samples[sample], scratch, &failure) != FL_OK)
            note_failure(pool, batch, sample, &failure);
    }
}

static void *work(void *argument) {
    fl_pool *pool = argument;
    fl_scratch scratch = {0};
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        fl_batch *batch = pool->oldest;
        if (!batch) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        batch->workers++;
        pthread_mutex_unlock(&pool->lock);
        work_on(pool, batch, &scratch);
        pthread_mutex_lock(&pool->lock);
        batch->workers--;
        retire(pool, batch);
    }
    bool is_last_owner = --pool->live == 0 && pool->abandoned;
    pthread_cond_broadcast(&pool->has_news);
    pthread_mutex_unlock(&pool->lock);
    fl_free_scratch(&scratch);
    if (is_last_owner) free_pool(pool);
    return NULL;
}

static int start_threads(fl_pool *pool, int threads) {
    // Threads inherit the mask. Ctrl-C must interrupt the main thread's system call, not ours.
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int code = 0;
    while (pool->started < threads &&
           !(code = pthread_create(&pool->threads[pool->started], NULL, work, pool))) {
#ifdef __linux__
        pthread_setname_np(pool->threads[pool->started], "fastload");
#endif
        pool->live = ++pool->started;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

int fl_pool_start(int threads, fl_pool **started) {
    fl_pool *pool = calloc(1, sizeof *pool + sizeof(pthread_t) * (size_t)threads);
    if (!pool) return ENOMEM;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->has_news, NULL);
    int code = start_threads(pool, threads);
    if (!code) return *started = pool, 0;
    fl_pool_stop(pool, 1);
    fl_pool_release(pool);
    return code;
}

void fl_pool_submit(fl_pool *pool, fl_batch *batch, bool urgent) {
    batch->failed = batch->count;
    batch->claimed = batch->workers = 0;
    batch->done = false;
    pthread_mutex_lock(&pool->lock);
    fl_batch **link = urgent || !pool->newest ? &pool->oldest : &pool->newest->later;
    batch->later = *link;
    *link = batch;
    if (!batch->later) pool->newest = batch;
    pthread_mutex_unlock(&pool->lock);
    if (batch->count == 1)
        pthread_cond_signal(&pool->has_work);
    else
        pthread_cond_broadcast(&pool->has_work);
}

static struct timespec after(double seconds) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    int64_t nanoseconds = time.tv_nsec + (int64_t)(seconds * 1e9);
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

bool fl_pool_wait(fl_pool *pool, fl_batch *batch, double seconds) {
    struct timespec deadline = after(seconds);
    pthread_mutex_lock(&pool->lock);
    while (!batch->done && !pthread_cond_timedwait(&pool->has_news, &pool->lock, &deadline)) {
    }
    pthread_mutex_unlock(&pool->lock);
    return fl_batch_is_done(batch);
}

void fl_pool_cancel(fl_pool *pool, fl_batch *batch) {
    pthread_mutex_lock(&pool->lock);
    retire(pool, batch);
    pthread_mutex_unlock(&pool->lock);
}

void fl_pool_stop(fl_pool *pool, double seconds) {
    struct timespec deadline = after(seconds);
    pthread_mutex_lock(&pool->lock);
    __atomic_store_n(&pool->stopping, true, __ATOMIC_RELAXED);
    while (pool->oldest) retire(pool, pool->oldest);
    pthread_cond_broadcast(&pool->has_work);
    while (pool->live && !pthread_cond_timedwait(&pool->has_news, &pool->lock, &deadline)) {
    }
    bool all_ended = pool->live == 0;
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->started; i++)
        all_ended ? pthread_join(pool->threads[i], NULL) : pthread_detach(pool->threads[i]);
}

void fl_pool_release(fl_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->abandoned = true;
    bool is_last_owner = pool->live == 0;
    pthread_mutex_unlock(&pool->lock);
    if (is_last_owner) free_pool(pool);
}
