#include "cli/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void set_error(GsigError *error, GsigStatus status, const char *format, ...) {
    *error = (GsigError){.status = status};
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
}

void prefix_error(GsigError *error, const char *prefix) {
    const GsigError original = *error;
    set_error(error, original.status, "%s: %s", prefix, original.message);
}

Alternatives format_alternatives(const char *const *names) {
    Alternatives list = {};
    for (int i = 0; names[i]; i++) {
        const size_t length = strlen(list.text);
        const char *separator = names[i + 1] ? ", " : " or ";
        snprintf(list.text + length, sizeof list.text - length, "%s%s", i ? separator : "",
                 names[i]);
    }
    return list;
}
