#include "engine/pool.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "engine/pace.h"

// A task whose files are read. It lives on its fetcher's stack, which waits until it is done.
typedef struct handover {
    struct handover *later;
    fl_batch *batch;
    int task;
    fl_reader *readers;
    int64_t reading;
    size_t bytes;
    bool is_done;
    pthread_cond_t done;
} handover;

struct fl_pool {
    pthread_mutex_t lock; // guards all that follows, and the batches' non-atomic fields
    pthread_cond_t has_work, has_reads, has_news;
    fl_batch *oldest, *newest; // the batches that have samples left to claim
    handover *first_handed, *last_handed;
    bool stopping, abandoned;
    int live, started;
    int fetchers, fetchers_wanted;
    fl_times times;
    pthread_t threads[];
};

static void free_pool(fl_pool *pool) {
    pthread_cond_destroy(&pool->has_work);
    pthread_cond_destroy(&pool->has_reads);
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

// The batch's next task, or -1.
static int claim(fl_batch *batch) {
    int task = __atomic_fetch_add(&batch->claimed, 1, __ATOMIC_RELAXED);
    return task < batch->count ? task : -1;
}

static void leave_batch(fl_pool *pool, fl_batch *batch) {
    batch->workers--;
    if (__atomic_load_n(&batch->claimed, __ATOMIC_RELAXED) >= batch->count) retire(pool, batch);
}

// Gives up the lock.
static void end_thread(fl_pool *pool, fl_worker *worker) {
    bool is_last_owner = --pool->live == 0 && pool->abandoned;
    pthread_cond_broadcast(&pool->has_news);
    pthread_mutex_unlock(&pool->lock);
    fl_free_scratch(&worker->scratch);
    if (is_last_owner) free_pool(pool);
}

static void hand_over(fl_pool *pool, handover *handed) {
    *(pool->first_handed ? &pool->last_handed->later : &pool->first_handed) = handed;
    pool->last_handed = handed;
    pthread_cond_init(&handed->done, NULL);
    pthread_cond_signal(&pool->has_work);
    while (!handed->is_done) pthread_cond_wait(&handed->done, &pool->lock);
    pthread_cond_destroy(&handed->done);
}

static void fetch_from(fl_pool *pool, fl_batch *batch, fl_worker *worker) {
    batch->workers++;
    handover handed = {.batch = batch, .task = claim(batch)};
    if (handed.task >= 0 && !batch->mix) {
        pthread_mutex_unlock(&pool->lock);
        worker->times.reading = 0;
        handed.readers = fl_fetch_sample(&batch->samples[handed.task], worker);
        handed.reading = worker->times.reading;
        handed.bytes = worker->scratch.sample.taken;
        pthread_mutex_lock(&pool->lock);
    }
    if (handed.task >= 0 && !pool->stopping) hand_over(pool, &handed);
    leave_batch(pool, batch);
}

static void *fetch(void *argument) {
    fl_pool *pool = argument;
    fl_worker worker = {0};
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping && pool->fetchers <= pool->fetchers_wanted) {
        if (pool->oldest)
            fetch_from(pool, pool->oldest, &worker);
        else
            pthread_cond_wait(&pool->has_reads, &pool->lock);
    }
    pool->fetchers--;
    end_thread(pool, &worker);
    return NULL;
}

// Without the lock. A thread that reads for itself has a `handed` with only the task in it.
static void run_task(const handover *handed, fl_worker *worker, fl_window *window) {
    int64_t read_before = worker->times.reading, start = fl_now();
    if (handed->batch->mix)
        fl_run_mix(handed->batch->mix, handed->task);
    else
        fl_load_sample(&handed->batch->samples[handed->task], handed->readers, worker);
    int64_t reading = worker->times.reading - read_before, working = fl_now() - start - reading;
    worker->times.reading += handed->reading;
    worker->times.working += working;
    fl_add_to_window(window, reading + handed->reading, working,
                     handed->readers ? handed->bytes : worker->scratch.sample.taken);
}

static void serve_fetcher(fl_pool *pool, fl_worker *worker, fl_window *window) {
    handover *handed = pool->first_handed;
    pool->first_handed = handed->later;
    if (!pool->stopping) {
        pthread_mutex_unlock(&pool->lock);
        run_task(handed, worker, window);
        pthread_mutex_lock(&pool->lock);
    }
    handed->is_done = true;
    pthread_cond_signal(&handed->done);
}

// Takes the lock once a window, unless fetchers may be waiting.
static void work_on(fl_pool *pool, fl_batch *batch, fl_worker *worker, fl_window *window) {
    bool is_alone = !pool->fetchers;
    batch->workers++;
    pthread_mutex_unlock(&pool->lock);
    for (int task; (task = claim(batch)) >= 0;) {
        run_task(&(handover){.batch = batch, .task = task}, worker, window);
        if (!is_alone || fl_window_is_full(window)) break;
        if (__atomic_load_n(&pool->stopping, __ATOMIC_RELAXED)) break;
    }
    pthread_mutex_lock(&pool->lock);
    leave_batch(pool, batch);
}

static void book_times(fl_pool *pool, fl_worker *worker) {
    pool->times.reading += worker->times.reading;
    pool->times.decoding += worker->times.decoding;
    pool->times.working += worker->times.working;
    worker->times = (fl_times){0};
}

static void adapt(fl_pool *pool, fl_window *window) {
    pool->fetchers_wanted = fl_fetchers_wanted(window, pool->fetchers_wanted, pool->started);
    *window = (fl_window){0};
    pthread_t thread;
    while (!pool->stopping && pool->fetchers < pool->fetchers_wanted &&
           !pthread_create(&thread, NULL, fetch, pool)) {
        pthread_detach(thread);
        pool->fetchers++, pool->live++;
    }
}

static void *work(void *argument) {
    fl_pool *pool = argument;
    fl_worker worker = {0};
    fl_window window = {0};
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping || pool->first_handed) {
        if (pool->first_handed)
            serve_fetcher(pool, &worker, &window);
        else if (pool->oldest)
            work_on(pool, pool->oldest, &worker, &window);
        else
            pthread_cond_wait(&pool->has_work, &pool->lock);
        book_times(pool, &worker);
        if (fl_window_is_full(&window)) adapt(pool, &window);
    }
    end_thread(pool, &worker);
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
    pthread_cond_init(&pool->has_reads, NULL);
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
    int (*wake)(pthread_cond_t *) =
        batch->count == 1 ? pthread_cond_signal : pthread_cond_broadcast;
    wake(&pool->has_reads);
    wake(&pool->has_work);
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
    pthread_cond_broadcast(&pool->has_reads);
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
