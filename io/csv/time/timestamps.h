// Derives a rate and a start from timestamps that instruments have rounded.
#pragma once

#include <stdint.h>

// Whether most steps are positive and at most 1% are negative, evenly spaced or not.
bool timestamps_are_increasing(const double *timestamps, int64_t count);

// Returns 0 if `timestamps` are evenly spaced, and otherwise the index at which the worst step
// ends. Requires `count` >= 2.
int64_t timestamps_find_uneven(const double *timestamps, int64_t count);

typedef struct {
    double rate, start;
} Timing;

// Returns the rate and start with the fewest digits that fit evenly spaced `timestamps`. `per_unit`
// is the number of counts per axis unit.
Timing timestamps_fit_timing(const double *timestamps, int64_t count, double per_unit);

// Returns the rate with the fewest digits within `relative_tolerance` of `rate`.
double timestamps_round_rate(double rate, double relative_tolerance);

// Returns the range of the residuals from the line through the first and last timestamps.
double timestamps_get_residual_range(const double *timestamps, int64_t count);

// Whether uneven `timestamps` only jitter: none is missing, and each is within a step of the grid.
bool timestamps_are_jittered(const double *timestamps, int64_t count, double median_step);

// Quantized timestamps are evenly spaced times with too few digits, so that they repeat.
bool timestamps_are_quantized(const double *timestamps, int64_t count);
Timing timestamps_fit_quantized_timing(const double *timestamps, int64_t count, double per_unit);

// Returns the step with the fewest digits that fits evenly spaced `values`, increasing or
// decreasing, each with relative error `epsilon`.
double timestamps_get_rounded_step(const double *values, int64_t count, double epsilon);
