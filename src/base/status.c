#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

fl_status fl_fail(fl_error *error, fl_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}
