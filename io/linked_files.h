// The files that a reader opens on behalf of an input, such as the sources of an HDF5 virtual
// dataset. --resume tracks them along with the input.
#pragma once

#include <jansson.h>
#include <stddef.h>

// Records the current version of each NUL-terminated path among the `size` bytes of `paths`.
void linked_files_register(const char *input_path, const char *paths, size_t size);
// Adds the files that were registered for `input_path` to the object `versions`, as
// {path: resume_hash_file_version(1, path)}.
void linked_files_collect(const char *input_path, json_t *versions);
