// An output file that is replaced atomically. Every error names it.
#pragma once

#include <limits.h>
#include <stdint.h>

#include "core/base/error.h"
#include "io/file/path.h"
#include "io/file/temporary.h"

// Must not be moved between output_open and output_close.
typedef struct {
    const char *name; // for messages
    int fd;
    int stream;            // final destination of the buffer from output_make_seekable, or -1
    char target[PATH_MAX]; // the file to replace; empty if the output is written directly
    TemporaryFile temporary;
    bool terminal; // the progress bar may share this terminal
} Output;

// The caller must call output_close, even on failure.
bool output_open(Output *output, const char *path, Error *err);
// Makes `fd` an empty, seekable file, for a library that rewrites its header.
bool output_make_seekable(Output *output, Error *err);
// Makes `temporary.path` name the empty file `fd`, for a library that opens and locks a path.
bool output_make_named(Output *output, Error *err);

// Whether `fd` is already an empty regular file, so that a header can be rewritten without
// output_make_seekable.
bool output_can_rewind(const Output *output);
bool output_write(Output *output, const void *bytes, int64_t count, Error *err);
// Moves the written file to its target, or copies buffered bytes to the stream.
bool output_commit(Output *output, Error *err);
// Closes the output, and discards any uncommitted data.
void output_close(Output *output);

// Sets a write error from errno, and returns false.
bool output_fail(const Output *output, Error *err);
// Prefixes the error message with the output's name, and returns false.
bool output_locate(const Output *output, Error *err);

// Removes the temporary file that a killed run may have left for the output `path`.
void output_remove_stale_temporary(const char *path);

// Whether two paths name one file, which need not exist yet.
bool output_paths_are_equivalent(const char *a, const char *b);
