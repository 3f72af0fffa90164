#include "engine/pool.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum {
    SLOW_READ = 300000, // nanoseconds; the page cache and a local SSD answer sooner
    WINDOW = 8,         // samples between a thread's looks at how storage is doing
    SLOW_IN_WINDOW = 3,
    MOST_EXTRA = 256,
    MOST_EXTRA_SCRATCH = 512 << 20,
};

typedef struct {
    fl_worker worker;
    fl_times booked;           // the part of the worker's times that the pool's include
    int samples, slow_samples; // in this window, like the worker's times
} thread_state;

struct fl_pool {
    fl_gate gate;
    pthread_mutex_t lock; // guards all that follows, and the batches' non-atomic fields
    pthread_cond_t has_work, has_news;
    fl_batch *oldest, *newest; // the batches that have samples left to claim
    bool stopping, abandoned;
    int live, started;
    int extra, extra_wanted;
    fl_times times;
    pthread_t threads[];
};

static void free_pool(fl_pool *pool) {
    fl_destroy_gate(&pool->gate);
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

static void *work_as_extra(void *pool);

// Enough threads to keep the CPUs busy twice over, as far as descriptors and memory allow.
static int extra_needed(const fl_pool *pool, const fl_worker *worker) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    const fl_scratch *scratch = &worker->scratch;
    size_t bytes = scratch->sample.taken + scratch->passes[0].taken + scratch->passes[1].taken;
    double needed =
        2.0 * pool->started * (double)worker->times.reading / (double)(worker->times.working + 1);
    double allowed = fmin((double)files.rlim_cur / 8, MOST_EXTRA_SCRATCH / ((double)bytes + 1));
    return (int)fmin(needed, fmin(allowed, MOST_EXTRA));
}

static void book_times(fl_pool *pool, thread_state *self) {
    fl_times now = self->worker.times;
    pool->times.reading += now.reading - self->booked.reading;
    pool->times.decoding += now.decoding - self->booked.decoding;
    pool->times.working += now.working - self->booked.working;
    self->booked = now;
}

// Ends a thread's window. The lock is held.
static void adapt(fl_pool *pool, thread_state *self) {
    if (self->slow_samples >= SLOW_IN_WINDOW)
        pool->extra_wanted = fl_max(pool->extra_wanted, extra_needed(pool, &self->worker));
    else if (!self->slow_samples)
        pool->extra_wanted = pool->extra_wanted * 7 / 8;
    pthread_t thread;
    while (!pool->stopping && pool->extra < pool->extra_wanted &&
           !pthread_create(&thread, NULL, work_as_extra, pool)) {
        pthread_detach(thread);
        pool->extra++, pool->live++;
    }
    self->samples = self->slow_samples = 0;
    self->worker.times = self->booked = (fl_times){0};
}

// Returns whether the batch has run out, as opposed to the thread's window.
static bool work_on(fl_pool *pool, fl_batch *batch, thread_state *self) {
    fl_worker *worker = &self->worker;
    for (; self->samples < WINDOW; self->samples++) {
        if (__atomic_load_n(&pool->stopping, __ATOMIC_RELAXED)) return true;
        int sample = __atomic_fetch_add(&batch->claimed, 1, __ATOMIC_RELAXED);
        if (sample >= batch->count) return true;
        int64_t read_before = worker->times.reading;
        if (batch->mix)
            fl_run_mix(batch->mix, sample);
        else
            fl_load_sample(&batch->samples[sample], worker);
        self->slow_samples += worker->times.reading - read_before > SLOW_READ;
    }
    return false;
}

static void work(fl_pool *pool, bool is_extra) {
    thread_state self = {.worker.gate = &pool->gate};
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping && !(is_extra && pool->extra > pool->extra_wanted)) {
        fl_batch *batch = pool->oldest;
        if (!batch) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        batch->workers++;
        pthread_mutex_unlock(&pool->lock);
        fl_begin_work(&self.worker); // not for each sample, or the next read would queue for a turn
        bool has_run_out = work_on(pool, batch, &self);
        fl_end_work(&self.worker);
        pthread_mutex_lock(&pool->lock);
        batch->workers--;
        book_times(pool, &self);
        if (has_run_out || __atomic_load_n(&batch->claimed, __ATOMIC_RELAXED) >= batch->count)
            retire(pool, batch);
        if (!has_run_out) adapt(pool, &self);
    }
    pool->extra -= is_extra;
    if (pool->oldest) pthread_cond_signal(&pool->has_work); // in case it was this thread's call
    bool is_last_owner = --pool->live == 0 && pool->abandoned;
    pthread_cond_broadcast(&pool->has_news);
    pthread_mutex_unlock(&pool->lock);
    fl_free_scratch(&self.worker.scratch);
    if (is_last_owner) free_pool(pool);
}

static void *work_as_own(void *pool) { return work(pool, false), NULL; }
static void *work_as_extra(void *pool) { return work(pool, true), NULL; }

static int start_threads(fl_pool *pool, int threads) {
    // Threads inherit the mask. Ctrl-C must interrupt the main thread's system call, not ours.
    sigset_t blocked, before;
    sigfillset(&blocked);
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int code = 0;
    while (pool->started < threads &&
           !(code = pthread_create(&pool->threads[pool->started], NULL, work_as_own, pool))) {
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
    fl_init_gate(&pool->gate, threads);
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

fl_times fl_pool_times(fl_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    fl_times times = pool->times;
    pthread_mutex_unlock(&pool->lock);
    return times;
}

int fl_pool_threads(fl_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    int threads = pool->live;
    pthread_mutex_unlock(&pool->lock);
    return threads;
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
