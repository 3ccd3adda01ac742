// Errors that the command-line tool raises, as GsigError values.
#pragma once

#include <gsig.h>

__attribute__((format(printf, 3, 4))) void set_error(GsigError *error, GsigStatus status,
                                                     const char *format, ...);

// Macros, so that the compiler and the analyzer see that `return fail(...)` returns false.
#define fail(error, ...) (set_error(error, GSIG_ERROR_FAILED, __VA_ARGS__), false)
#define fail_usage(error, ...) (set_error(error, GSIG_ERROR_INVALID_ARGUMENT, __VA_ARGS__), false)

// Inserts "prefix: " before the message.
void prefix_error(GsigError *error, const char *prefix);

typedef struct {
    char text[512];
} Alternatives;

// Formats `names`, which end with nullptr, as "a, b or c".
Alternatives format_alternatives(const char *const *names);
