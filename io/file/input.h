// An open input. It is seekable and of known size, unless the reader accepts an unspooled pipe.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"
#include "io/file/path.h"

enum { INPUT_HEAD_BYTES = 4096 };

typedef struct {
    char *name; // for messages; owned
    int fd;     // positioned at offset 0; for a pipe, a memfd of the spooled bytes
    int pipe;   // descriptor that supplies the bytes after `size`, or -1
    int64_t size;
    unsigned char head[INPUT_HEAD_BYTES]; // the first bytes, then zeros
} Input;

// The caller must call input_close after input_open or input_copy, even on failure.
bool input_open(Input *input, const char *path, Error *err);
// Duplicates `input`, for an array that is read after its reader has returned.
bool input_copy(Input *copy, const Input *input, Error *err);
void input_close(Input *input);

// Copies from the pipe, if there is one, until the input has `size` bytes or the pipe ends.
bool input_spool(Input *input, int64_t size, Error *err);
// Reads up to `requested` bytes at `*offset` and advances it, continuing past `input->size` into
// the pipe. `*count` is less than `requested` only at the end of the input.
bool input_read_next(const Input *input, int64_t *offset, void *bytes, int64_t requested,
                     int64_t *count, Error *err);

// Reads exactly `count` bytes.
bool input_read(const Input *input, int64_t offset, void *bytes, int64_t count, Error *err);
// Returns all bytes followed by a NUL, or nullptr on failure. Release them with memory_free.
void *input_load(const Input *input, Error *err);
// Appends `count` bytes at `offset` to `destination_fd`. Sets errno on failure.
bool input_copy_range(const Input *input, int64_t offset, int64_t count, int destination_fd);

// Whether `input->head` contains `magic` at `offset`.
bool input_has_magic(const Input *input, size_t offset, const char *magic);
// Whether the `count` bytes of `magic`, at most 32, begin `distance` bytes before the end.
bool input_has_trailing_magic(const Input *input, int distance, const char *magic, int count,
                              Error *err);
