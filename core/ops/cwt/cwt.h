// The continuous wavelet transform and its inverse, as stages from a dataset to a dataset.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/ops/cwt/params.h"

// Validates the input-independent constraints on `params`; fails with a usage error.
bool cwt_check(const CwtParams *params, Error *err);

Cost cwt_estimate_cost(const CwtParams *params, const Dataset *dataset, const Context *context);

// Row j of `cfs` is the inverse DFT of X(w) * Psi(s_j * w), along the main array's last axis.
// The dataset becomes:
//   freq      (rows), descending
//   coi       (columns)
//   cfs       (..., rows, columns), or (..., 2, rows, columns) for complex input; main, produced
//   significance  (..., rows), if it is asked for
//   residual  the input's shape; only for complex values at every column
// with the transform {"name": "cwt", "wavelet", "gamma", "time_bandwidth", "voices", "boundary",
// "values", "step", "samples", "complex_input", "constant"}. Column i is sample i * step.
bool cwt_run(const CwtParams *params, Dataset *dataset, const Context *context, Error *err);

typedef struct {
    double fmin, fmax; // 0 for no bound. With either bound, the residual is omitted.
} IcwtParams;

// data = sum_j Re(cfs_j) / C + residual. It reads each coefficient once, on the host.
bool icwt_run(const IcwtParams *params, Dataset *dataset, const Context *context, Error *err);
