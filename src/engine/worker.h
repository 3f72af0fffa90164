// What one thread brings to a sample: scratch memory, a stopwatch, and its turn on the CPUs.
#pragma once

#include <pthread.h>

#include "plan/plan.h"

// Lets only so many threads compute at once. One that waits for storage steps out meanwhile.
typedef struct {
    int room; // atomic; below 0, minus the threads that wait
    int admitted;
    pthread_mutex_t lock;
    pthread_cond_t has_room;
} fl_gate;

// Nanoseconds. `working` includes `decoding`.
typedef struct {
    int64_t reading, decoding, working;
} fl_times;

typedef struct {
    fl_scratch scratch;
    fl_gate *gate; // NULL outside a pool
    fl_times times;
    int64_t since;
} fl_worker;

void fl_init_gate(fl_gate *gate, int room);
void fl_destroy_gate(fl_gate *gate);

int64_t fl_now(void);
void fl_begin_work(fl_worker *worker);
void fl_end_work(fl_worker *worker);
// Both go between the two above.
void fl_begin_read(fl_worker *worker);
void fl_end_read(fl_worker *worker);
