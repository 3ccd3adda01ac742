// Errors are values: a function that can fail returns false (or nullptr) and fills in an Error.
#pragma once

typedef enum {
    ERROR_FAILURE,       // a bad input or a failed write: exit 1
    ERROR_USAGE,         // a bad command line: exit 2
    ERROR_CLOSED_PIPE,   // the output pipe was closed: exit without a message
    ERROR_OUT_OF_MEMORY, // on either device, or under a limit: exit 1
    ERROR_CANCELLED,     // the progress callback asked to stop
} ErrorKind;

typedef struct {
    ErrorKind kind;
    bool has_location; // the message already begins with a file's name
    char message[1024];
} Error;

__attribute__((format(printf, 3, 4))) void error_set(Error *err, ErrorKind kind, const char *format,
                                                     ...);

// Prefixes the message with "location: ", unless it already has a location.
__attribute__((format(printf, 2, 3))) void error_add_location(Error *err, const char *format, ...);

// Macros, so that the compiler and the analyser see that `return fail(...)` returns false.
#define fail(err, ...) (error_set(err, ERROR_FAILURE, __VA_ARGS__), false)
#define fail_usage(err, ...) (error_set(err, ERROR_USAGE, __VA_ARGS__), false)
#define fail_memory(err, ...) (error_set(err, ERROR_OUT_OF_MEMORY, __VA_ARGS__), false)
