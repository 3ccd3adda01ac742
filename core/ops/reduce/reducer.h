// Computes one statistic along the lines of an array, chunk by chunk.
#pragma once

#include "core/ops/reduce/kernels.h"

// The caller sets the members up to `has_secondary`, and zeroes the rest.
typedef struct {
    Statistic statistic; // any but STATISTIC_ITC
    Context context;     // its precision is the result's
    double position;     // of a line's first element
    bool is_incremental; // later arrays extend the same lines, until reducer_end
    bool has_secondary;

    Array result, secondary; // (outer * inner), complex where the values are
    Lines lines;
    void *result_data, *secondary_data;
    bool has_begun, uses_strips;
    Scratch state, scratch;
} Reducer;

// Consumes `array`. The components of complex values are reduced as two lines, which is valid for a
// sum, a mean, a deviation or a trend.
bool reducer_add(Reducer *self, Array *array, Lines lines, Error *err);
bool reducer_end(Reducer *self, Error *err);
// Also frees the results, unless reducer_move_result has moved them.
void reducer_free(Reducer *self);

// Returns `result` with `shape`, and leaves `result` empty.
Array reducer_move_result(Array *result, Shape shape);
