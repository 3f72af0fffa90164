#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/rng.h"

static fl_status os_failure(fl_error *error, int code) {
    error->os_error = code;
    return FL_OS_ERROR;
}

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static fl_stamp stamp_of(const struct stat *facts) {
    return (fl_stamp){(uint64_t)facts->st_size,
                      {fl_key(facts->st_dev, facts->st_ino), nanoseconds(facts->st_mtim),
                       nanoseconds(facts->st_ctim)}};
}

fl_status fl_stamp_file(fl_file file, fl_stamp *stamp, fl_error *error) {
    struct stat facts;
    if (stat(file.path, &facts)) return os_failure(error, errno);
    *stamp = stamp_of(&facts);
    if (file.is_part) stamp->size = fl_key(stamp->size, file.offset);
    return FL_OK;
}

static uint64_t folded_product(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Stored indexes are keyed by this, so it must not change.
fl_stamp fl_stamp_bytes(fl_bytes bytes) {
    fl_stamp stamp = {bytes.size, {fl_key(0, 0), fl_key(0, 1), fl_key(0, 2)}};
    const uint64_t spread = fl_key(0, 3);
    for (uint64_t words[6]; bytes.size;
         bytes = fl_skip(bytes, bytes.size < sizeof words ? bytes.size : sizeof words)) {
        if (bytes.size >= sizeof words)
            memcpy(words, bytes.data, sizeof words);
        else
            memcpy(memset(words, 0, sizeof words), bytes.data, bytes.size);
        for (int i = 0; i < 3; i++)
            stamp.parts[i] +=
                folded_product(words[2 * i] ^ stamp.parts[i], words[2 * i + 1] ^ spread);
    }
    return stamp;
}

static fl_status read_open_file(int descriptor, fl_file file, int64_t most_bytes, fl_arena *arena,
                                fl_bytes *bytes, fl_error *error) {
    struct stat facts;
    if (fstat(descriptor, &facts)) return os_failure(error, errno);
    if (S_ISDIR(facts.st_mode)) return os_failure(error, EISDIR);
    if (!S_ISREG(facts.st_mode)) return fl_fail(error, FL_BAD_FILE, "not a regular file");
    size_t size = file.is_part ? file.size : (size_t)facts.st_size, done = 0;
    FL_TRY(fl_check_limit((int64_t)size, most_bytes, "file_bytes", error));
    uint8_t *data = fl_arena_take(arena, size);
    if (!data) return FL_NO_MEMORY;
    while (done < size) {
        ssize_t got = pread(descriptor, data + done, size - done, (off_t)(file.offset + done));
        if (got == 0) break;
        if (got < 0 && errno != EINTR) return os_failure(error, errno);
        if (got > 0) done += (size_t)got;
    }
    if (file.is_part && done < size) return fl_fail(error, FL_BAD_FILE, "the archive is cut off");
    *bytes = (fl_bytes){data, done};
    return FL_OK;
}

fl_status fl_read_file(fl_file file, int64_t most_bytes, fl_arena *arena, fl_bytes *bytes,
                       fl_error *error) {
    int descriptor;
    do descriptor = open(file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // or a FIFO would block
    while (descriptor < 0 && errno == EINTR);
    if (descriptor < 0) return os_failure(error, errno);
    fl_status status = read_open_file(descriptor, file, most_bytes, arena, bytes, error);
    close(descriptor);
    return status;
}
