// Arrays of (planes, rows, columns) that are computed a strip of columns at a time.
#pragma once

#include "core/base/numbers.h"
#include "core/data/array/array.h"

// A range of rows and columns in one plane, or several complete planes.
typedef struct {
    int64_t plane, plane_count, first_row, row_count, first_column, column_count;
    void *out;     // on the device
    int64_t pitch; // the row stride of `out`, in elements
} Strip;

// The producer of an array whose rows are computed together. It is the first member of its
// implementation's struct, which sets the members up to `requires_full_planes`.
typedef struct StripProducer StripProducer;
struct StripProducer {
    Producer producer; // set by strips_attach
    bool (*compute_strip)(StripProducer *self, const Strip *strip, Error *err);
    void (*destroy)(StripProducer *self);
    int64_t max_column_count;  // per strip, summed over its planes
    bool requires_full_planes; // a strip must cover at least one complete plane

    int64_t row_count;
};

// Makes `self` the producer of `array`, whose dtype and shape are set. A plane has `row_count`
// rows.
void strips_attach(StripProducer *self, Array *array, int64_t row_count, Device device);
