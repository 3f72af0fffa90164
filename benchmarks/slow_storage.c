// Preloaded, it makes every .jpg file take 5 ms to open or stat, as on a network mount.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static void *slowly(const char *symbol, const char *path) {
    if (strcasestr(path, ".jp")) usleep(5000);
    return dlsym(RTLD_NEXT, symbol);
}

#define SLOW(name, parameters, ...) \
    int name parameters { return ((int(*) parameters)slowly(#name, path))(__VA_ARGS__); }

SLOW(open, (const char *path, int flags, int mode), path, flags, mode)
SLOW(open64, (const char *path, int flags, int mode), path, flags, mode)
SLOW(stat, (const char *path, void *facts), path, facts)
SLOW(stat64, (const char *path, void *facts), path, facts)
