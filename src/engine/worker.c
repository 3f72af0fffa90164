#include "engine/worker.h"

#include <time.h>

void fl_init_gate(fl_gate *gate, int room) {
    gate->room = room;
    gate->admitted = 0;
    pthread_mutex_init(&gate->lock, NULL);
    pthread_cond_init(&gate->has_room, NULL);
}

void fl_destroy_gate(fl_gate *gate) {
    pthread_cond_destroy(&gate->has_room);
    pthread_mutex_destroy(&gate->lock);
}

static void enter(fl_gate *gate) {
    if (!gate || __atomic_fetch_sub(&gate->room, 1, __ATOMIC_RELAXED) > 0) return;
    pthread_mutex_lock(&gate->lock);
    while (!gate->admitted) pthread_cond_wait(&gate->has_room, &gate->lock);
    gate->admitted--;
    pthread_mutex_unlock(&gate->lock);
}

static void leave(fl_gate *gate) {
    if (!gate || __atomic_fetch_add(&gate->room, 1, __ATOMIC_RELAXED) >= 0) return;
    pthread_mutex_lock(&gate->lock);
    gate->admitted++;
    pthread_mutex_unlock(&gate->lock);
    pthread_cond_signal(&gate->has_room);
}

int64_t fl_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t lap(fl_worker *worker) {
    int64_t before = worker->since;
    worker->since = fl_now();
    return worker->since - before;
}

void fl_begin_work(fl_worker *worker) {
    enter(worker->gate);
    lap(worker);
}

void fl_end_work(fl_worker *worker) {
    worker->times.working += lap(worker);
    leave(worker->gate);
}

void fl_begin_read(fl_worker *worker) { fl_end_work(worker); }

void fl_end_read(fl_worker *worker) {
    worker->times.reading += lap(worker);
    fl_begin_work(worker);
}
