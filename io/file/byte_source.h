// A file, a ZIP member or a gzip stream, as a sequence of bytes.
#pragma once

#include "io/file/input.h"

// A sequential reader. Must be the first member of its implementation's struct.
typedef struct ByteSource ByteSource;
struct ByteSource {
    // Reads exactly `count` bytes.
    bool (*read)(ByteSource *self, void *bytes, int64_t count, Error *err);
    void (*destroy)(ByteSource *self);
    const char *name; // file name, for messages
    int64_t remaining;
    bool is_seekable; // the caller may seek by changing `remaining`
};

// Returns a source for all bytes of `input`, which it may outlive; nullptr on failure.
ByteSource *byte_source_open(const Input *input, Error *err);
