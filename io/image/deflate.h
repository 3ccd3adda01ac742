// Deflate (RFC 1951) for filtered pixel rows, which have runs but few other matches that justify a
// search.
#pragma once

#include <stdint.h>

// `length` copies of the byte before `start`.
typedef struct {
    int32_t start, length;
} ByteRun;

// Return the capacities of `runs` and `out` that deflate_strip needs for `count` bytes.
int64_t deflate_get_max_run_count(int64_t count);
int64_t deflate_get_max_size(int64_t count);

// Compresses 1 to 2^30 bytes into non-final blocks that end on a byte boundary and reference no
// earlier data, so that strips can be concatenated. Returns the compressed size.
int64_t deflate_strip(const uint8_t *bytes, int64_t count, ByteRun *runs, uint8_t *out);
