// Messages between the main process and a worker that locate a file and a variable's values.
#pragma once

#include <limits.h>

#include "core/data/array/array.h"

typedef struct {
    bool is_copy; // `path` is a copy of a pipe, in TMPDIR
    char path[PATH_MAX];
} OpenRequest;

// Values of a native type, which the main process can read or decode itself.
typedef struct {
    int64_t offset;          // of contiguous values; otherwise 0
    int64_t chunked_dataset; // the worker's ID, or 0 with filters other than these two
    bool is_shuffled;
    bool is_deflated;
    bool has_chunk_addresses; // its chunks have no filter, and the main process reads them
    DType dtype;
    Shape shape;
} RawStorage;

typedef struct {
    int64_t handle;
    DType dtype; // the type to read as
    Shape chunk; // ndim is 0 for contiguous storage
    RawStorage raw;
} RemoteVariable;
