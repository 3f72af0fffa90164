#include "engine/pace.h"

#include <math.h>
#include <sys/resource.h>

enum {
    SLOW_READ = 300000, // nanoseconds; the page cache and a local SSD answer sooner
    WINDOW = 8,
    SLOW_IN_WINDOW = 3,
    MOST_FETCHERS = 256,
    MOST_FETCHED_BYTES = 512 << 20,
};

void fl_add_to_window(fl_window *window, int64_t reading, int64_t working, size_t bytes) {
    window->samples++;
    window->slow_samples += reading > SLOW_READ;
    window->reading += reading;
    window->working += working;
    if (bytes > window->most_bytes) window->most_bytes = bytes;
}

bool fl_window_is_full(const fl_window *window) { return window->samples >= WINDOW; }

int fl_fetchers_wanted(const fl_window *window, int fetchers, int threads) {
    if (!window->slow_samples) return fetchers * 7 / 8;
    if (window->slow_samples < SLOW_IN_WINDOW) return fetchers;
    // Enough to keep the CPUs busy twice over, and one more for each sample that is in work.
    double needed = floor(2.0 * threads * (double)window->reading / (double)(window->working + 1));
    if (!needed) return fetchers;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    double allowed =
        fmin((double)files.rlim_cur / 8, MOST_FETCHED_BYTES / ((double)window->most_bytes + 1));
    return (int)fmax(fetchers, fmin(needed + threads, fmin(allowed, MOST_FETCHERS)));
}
