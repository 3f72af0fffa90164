// Preloaded, it makes every .jpg file take 5 ms to open, as on a network mount.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static int slowly(const char *symbol, const char *path, int flags, int mode) {
    if (strcasestr(path, ".jp")) usleep(5000);
    return ((int (*)(const char *, int, int))dlsym(RTLD_NEXT, symbol))(path, flags, mode);
}

int open(const char *path, int flags, int mode) { return slowly("open", path, flags, mode); }
int open64(const char *path, int flags, int mode) { return slowly("open64", path, flags, mode); }
