// Iterates over an array in C order, in the dtype and on the device that a stage needs.
#pragma once

#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"

// The caller sets the first three members, and zeroes the rest.
typedef struct {
    RegionReader regions;
    int64_t granularity; // each chunk is a multiple of this many elements; 0 for any
    bool keeps_previous; // each chunk stays valid until the call after the next
    int64_t position;    // flat index of the next chunk
    int64_t max_count;
    Scratch buffers[2];
    int buffer_index; // the buffer that receives the next chunk
} ChunkReader;

// Reads the next chunk, which must exist. It is valid at least until the next call. An array that
// is cheaper to read at once is materialized first.
[[nodiscard]] bool chunk_read_next(ChunkReader *reader, Chunk *chunk, Error *err);
void chunk_reader_free(ChunkReader *reader);
