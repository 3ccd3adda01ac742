// Order statistics of numbers on the host.
#pragma once

#include <stdint.h>

// Returns the value of zero-based `rank`, and partitions `values` around that index.
double select_rank(double *values, int64_t count, int64_t rank);
// After select_rank, returns the value of `rank` + 1, or infinity if there is none.
double select_next_rank(const double *values, int64_t count, int64_t rank);
// Computes numpy.quantile for `probability` in [0, 1] and `count` >= 1. Reorders `values`.
double quantile(double *values, int64_t count, double probability);
