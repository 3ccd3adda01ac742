// The protocol of every array that is read or computed on demand. Implementations provide
// read_region; consumers go through core/data/lazy/region.h, which accepts any region.
#pragma once

#include "core/base/device.h"
#include "core/base/error.h"
#include "core/data/array/dtype.h"
#include "core/data/array/shape.h"

// Consecutive elements of an array. A chunk may end anywhere in a row.
typedef struct {
    const void *data;
    int64_t first; // index of data[0] in the whole array
    int64_t count;
} Chunk;

enum {
    // On the CPU, a computed tile keeps every thread busy and is still in cache when it is used.
    CPU_TILE_BYTES = 16 << 20,
    // On the GPU, it is large enough to hide its launches.
    GPU_TILE_BYTES = 256 << 20,
    FILE_TILE_BYTES = 4 << 20,
};

// The regions that a producer accepts and prefers. Zero-initialised, it has no constraints.
typedef struct {
    // If above 1, a region must be consecutive elements in multiples of this, which is a product of
    // the last axes.
    int64_t granularity;
    int64_t layer_size;      // consecutive elements that are computed as one unit
    int64_t min_columns;     // a narrower region costs more per element
    int64_t preferred_bytes; // of a region that is used at once; 0 for FILE_TILE_BYTES
} TileConstraints;

// Sums along the middle axis of an (outer, length, inner) array, in groups of `group_size`.
typedef struct {
    int64_t outer, length, inner;
    bool normalizes_magnitude; // each element is divided by its magnitude
    int64_t group_size;        // set by the producer; 0 if it cannot compute these sums
} PartialSums;

typedef struct Producer Producer;

// Kernels that fuse a producer with its consumer. Each is optional.
typedef struct {
    // Computes array_decimate's DECIMATE_MAX_MAGNITUDE, without the elements.
    bool (*decimate_max_magnitude)(Producer *self, int64_t width, double *pixels, Error *err);
    // Computes (outer, ceil(length / group_size), inner) partial sums on the producer's device,
    // without the elements. If `out` is nullptr, only sets `group_size`.
    bool (*compute_partial_sums)(Producer *self, PartialSums *sums, void *out, Error *err);
    // Receives each chunk of the producer's elements that reaches the host.
    bool (*observe_chunk)(Producer *self, const Chunk *chunk, Error *err);
} Fusions;

// The base struct of a lazy array: the first member of its implementation.
struct Producer {
    // Writes the elements of `box`, packed, to `out` on `device`. While the length is unknown,
    // `box` may pass the end: the producer then sets the length in `shape`, and clips the box.
    bool (*read_region)(Producer *self, const Box *box, void *out, Error *err);
    void (*destroy)(Producer *self);
    Device device;
    bool is_interleaved; // its order is along the last axis, all rows together, and not C order
    bool is_sequential;  // each region must start where the previous one ended, in that order
    bool is_window;      // a sequential producer that also accepts other regions: see region.h
    bool is_computed;    // computing a region again costs less than storing the array
    TileConstraints constraints;
    const Fusions *fusions; // or nullptr

    // array_set_producer sets these. The array may be reshaped afterwards.
    DType dtype;
    Shape shape;
    int64_t position; // where the previous region ended, if the producer is sequential
};
