// Fits the peak of the correlation coefficient from its values at a few integer lags.
#pragma once

#include "core/ops/align/kernels.h"

typedef struct {
    double offset[FRAME_AXES];    // relative to the central lag
    double value;                 // at the best integer lag
    double variances[2];          // of A and B, after scaling by their gains
    double noise_threshold;       // the coefficient that unrelated frames of equal smoothness reach
    double curvature[FRAME_AXES]; // relative to `value`; 0 unless `is_inside`
    bool is_inside; // if false, `offset` is the best integer lag, and the peak is beyond it
} LagPeak;

// `sums` are those of the comparison `pair`. `lag_count` is the total number of lags searched.
LagPeak lag_peak_fit(const CompareJob *job, const Comparison *pair, const LagSums *sums,
                     double lag_count);
