#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *err, ErrorKind kind, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->kind = kind;
    err->has_location = false;
}

void error_add_location(Error *err, const char *format, ...) {
    if (err->has_location)
        return;
    char location[sizeof err->message / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(location, sizeof location, format, args);
    va_end(args);

    const Error original = *err;
    error_set(err, original.kind, "%s: %s", location, original.message);
    err->has_location = true;
}
