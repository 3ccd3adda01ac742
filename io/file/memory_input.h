// Replacing the contents of an input with a file in memory, for a library that must seek in them.
#pragma once

#include "io/file/input.h"

typedef struct {
    int fd; // -1 once closed or moved
    int64_t size, capacity;
} MemoryFile;

// The caller must call memory_file_close, even on failure.
[[nodiscard]] bool memory_file_create(MemoryFile *file, Error *err);
[[nodiscard]] bool memory_file_append(MemoryFile *file, const void *bytes, int64_t count,
                                      Error *err);
void memory_file_close(MemoryFile *file);

// Moves `file` into `input`, which retains its name.
[[nodiscard]] bool input_replace_contents(Input *input, MemoryFile *file, Error *err);
// Replaces the contents with a copy that is padded with zeros to `size` bytes.
[[nodiscard]] bool input_pad_in_memory(Input *input, int64_t size, Error *err);
