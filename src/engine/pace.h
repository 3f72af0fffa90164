// How many threads should read ahead, going by how storage has answered lately.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One thread's last few samples.
typedef struct {
    int samples, slow_samples;
    int64_t reading, working; // nanoseconds
    size_t most_bytes;        // that a sample held
} fl_window;

void fl_add_to_window(fl_window *window, int64_t reading, int64_t working, size_t bytes);
bool fl_window_is_full(const fl_window *window);
// The number of fetchers to have, where `fetchers` now serve `threads` that compute.
int fl_fetchers_wanted(const fl_window *window, int fetchers, int threads);
