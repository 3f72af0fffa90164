// How a failure is reported: a status that picks the exception, and a message for the user.
#pragma once

typedef enum {
    FL_OK = 0,
    FL_NO_MEMORY,
    FL_OS_ERROR,    // a system call failed: see os_error
    FL_BAD_FILE,    // damaged, or past a limit
    FL_UNSUPPORTED, // the native decoder gave up, but the fallback may not
    FL_INVALID,     // the sample and the transform do not fit together
    FL_NEEDS_MODE,  // the file is good, but 8-bit RGB would destroy its picture
} fl_status;

typedef struct {
    int os_error;
    char message[500];
} fl_error;

// Writes the message and returns `status`.
fl_status fl_fail(fl_error *error, fl_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define FL_TRY(call)                                                                               \
    do {                                                                                           \
        fl_status tried = (call);                                                                  \
        if (tried != FL_OK) return tried;                                                          \
    } while (0)

static inline fl_status fl_check_limit(long long count, long long limit, const char *name,
                                       fl_error *error) {
    if (count <= limit) return FL_OK;
    return fl_fail(error, FL_BAD_FILE, "the file has %lld, which is past the limit %s=%lld", count,
                   name, limit);
}
