// Order statistics of magnitudes by radix selection: a few passes that do not move the data.
#pragma once

#include "core/ops/threshold/kernels.h"

// Several runs of one type, taken together.
typedef struct {
    const ThresholdKernels *kernels;
    const Values *runs;
    int run_count;
} Population;

// Finds the magnitude with the zero-based `rank` in ascending order.
bool find_magnitude_at_rank(const Population *population, int64_t rank, double *magnitude,
                            Error *err);
// Finds the quantile at `fraction`, with the interpolation of numpy.quantile.
bool find_quantile_magnitude(const Population *population, double fraction, double *magnitude,
                             Error *err);

static inline bool find_median_magnitude(const Population *population, double *median, Error *err) {
    return find_quantile_magnitude(population, 0.5, median, err);
}

int64_t population_count_values(const Population *population);

// These two make one pass, and are accurate to a factor of 1.5. They give the minimum and maximum
// nonzero magnitude, and the count of magnitudes up to `bound`.
bool estimate_magnitude_range(const Population *population, double range[2], Error *err);
bool count_magnitudes_below(const Population *population, double bound, int64_t *count, Error *err);
