// The weighted sum of a transform's rows, accumulated chunk by chunk for the inverse.
#pragma once

#include "core/data/array/array.h"

typedef struct {
    DType dtype;               // Type of the coefficients.
    int64_t row_count, length; // The last two axes of the coefficients.
    bool is_complex_signal;    // two planes add up to a complex sum; one plane gives its real part
    const double *weights;     // (rows); a row with weight 0 is skipped.
    double *sum;               // Accumulator: (signals, length), real or complex.
} RowSum;

// A ChunkSink whose state is a RowSum.
bool row_sum_add(void *state, const Chunk *chunk, Error *err);
