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

static bool is_as_listed(fl_listing listed, const struct stat *facts) {
    return (uint64_t)facts->st_size == listed.size &&
           nanoseconds(facts->st_mtim) == listed.modified &&
           nanoseconds(facts->st_ctim) == listed.changed;
}

fl_stamp fl_stamp_listing(fl_file file) {
    uint64_t name = fl_hash_bytes((fl_bytes){(const uint8_t *)file.path, strlen(file.path)});
    return (fl_stamp){fl_key(file.listed.size, file.offset),
                      {name, file.listed.modified, file.listed.changed}};
}

fl_status fl_stamp_file(fl_file file, fl_stamp *stamp, fl_error *error) {
    struct stat facts;
    if (stat(file.path, &facts)) return os_failure(error, errno);
    *stamp = stamp_of(&facts);
    if (file.is_part) stamp->size = fl_key(stamp->size, file.offset);
    if (file.listed.size && is_as_listed(file.listed, &facts)) *stamp = fl_stamp_listing(file);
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

uint64_t fl_hash_bytes(fl_bytes bytes) {
    fl_stamp stamp = fl_stamp_bytes(bytes);
    return stamp.parts[0] ^ stamp.parts[1] ^ stamp.parts[2];
}

static fl_status read_up_to(fl_stream stream, uint64_t at, size_t size, uint8_t *to, size_t *done,
                            fl_error *error) {
    for (*done = 0; *done < size;) {
        ssize_t got =
            pread(stream.descriptor, to + *done, size - *done, (off_t)(stream.offset + at + *done));
        if (got == 0) break;
        if (got < 0 && errno != EINTR) return os_failure(error, errno);
        if (got > 0) *done += (size_t)got;
    }
    return FL_OK;
}

fl_status fl_read_range(fl_stream stream, uint64_t at, size_t size, void *to, fl_error *error) {
    size_t done;
    FL_TRY(read_up_to(stream, at, size, to, &done, error));
    return done == size ? FL_OK : fl_fail(error, FL_BAD_FILE, "the file is cut off");
}

fl_status fl_read_start(fl_stream stream, size_t size, fl_arena *arena, fl_bytes *bytes,
                        fl_error *error) {
    uint8_t *data = fl_arena_take(arena, size);
    if (!data) return FL_NO_MEMORY;
    FL_TRY(read_up_to(stream, 0, size, data, &size, error));
    *bytes = (fl_bytes){data, size};
    return FL_OK;
}

// The header counts too, since some file systems keep coarse times.
static fl_status check_listing(fl_file file, const struct stat *facts, fl_stream stream,
                               fl_error *error) {
    if (file.offset + file.size > (uint64_t)facts->st_size)
        return fl_fail(error, FL_BAD_FILE,
                       "the archive is cut off: it changed after it was listed");
    if (!file.listed.size) return FL_OK;
    uint8_t header[512];
    if (is_as_listed(file.listed, facts)) {
        if (!file.listed.header || !file.size) return FL_OK;
        stream.offset -= sizeof header;
        FL_TRY(fl_read_range(stream, 0, sizeof header, header, error));
        if (fl_hash_bytes((fl_bytes){header, sizeof header}) == file.listed.header) return FL_OK;
    }
    return fl_fail(error, FL_BAD_FILE,
                   "the archive changed after it was listed, so its files may no longer go with "
                   "their labels: make the source again");
}

static fl_status measure(fl_file file, int64_t most_bytes, fl_stream *stream, fl_error *error) {
    struct stat facts;
    if (fstat(stream->descriptor, &facts)) return os_failure(error, errno);
    if (S_ISDIR(facts.st_mode)) return os_failure(error, EISDIR);
    if (!S_ISREG(facts.st_mode)) return fl_fail(error, FL_BAD_FILE, "not a regular file");
    stream->offset = file.offset;
    stream->size = file.is_part ? file.size : (uint64_t)facts.st_size;
    if (file.is_part) FL_TRY(check_listing(file, &facts, *stream, error));
    return fl_check_limit((int64_t)stream->size, most_bytes, "file_bytes", error);
}

fl_status fl_open_stream(fl_file file, int64_t most_bytes, fl_stream *stream, fl_error *error) {
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK; // or a FIFO would block
    do stream->descriptor = open(file.path, flags);
    while (stream->descriptor < 0 && errno == EINTR);
    if (stream->descriptor < 0) return os_failure(error, errno);
    fl_status status = measure(file, most_bytes, stream, error);
    if (status != FL_OK) fl_close_stream(*stream);
    return status;
}

void fl_close_stream(fl_stream stream) { close(stream.descriptor); }
