// What one thread brings to a sample: scratch memory and a stopwatch.
#pragma once

#include <time.h>

#include "plan/plan.h"

// Nanoseconds. `working` includes `decoding`.
typedef struct {
    int64_t reading, decoding, working;
} fl_times;

typedef struct {
    fl_scratch scratch;
    fl_times times;
} fl_worker;

static inline int64_t fl_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}
