// Validates a displacement field on the host, and predicts the field for the next pass.
#pragma once

#include "core/ops/xcorr/backend.h"

typedef struct {
    double motion[2]; // dy, dx
    double peak, ratio;
    bool is_valid;
    bool is_masked; // a masked vector has no motion, and is not used as a neighbour
} FlowVector;

// Applies the normalised median test. A vector whose `peak` is not positive is also invalid.
void field_validate(const FlowGrid *grid, FlowVector *vectors);

// Writes the motion to `field`, (rows, columns, 2), with invalid vectors replaced from their
// neighbours.
void field_predict(const FlowGrid *grid, const FlowVector *vectors, double *field);
// Returns the mean of `component` of that field over the central half of each side of window
// `index`. The full window would smooth the field twice as much, and its centre alone would let
// noise grow with each pass.
double field_compute_mean(const FlowGrid *grid, const double *component, int64_t index);
// Invalidates each vector whose peak is at the noise level, or whose `ratio` is below `min_ratio`.
void field_reject_weak(const FlowGrid *grid, double min_ratio, FlowVector *vectors);
