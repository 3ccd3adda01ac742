// The normalize stage: removes an offset, a trend, a scale or a spectral envelope. The axes are
// unchanged.
#pragma once

#include "core/context.h"
#include "core/data/axes/coordinates.h"

// The steps apply in the order of the fields.
typedef struct {
    bool detrend;
    Measure whiten; // the window length of the Welch estimate; 0 for no whitening
    // With a baseline, these two take their statistics from it, and the data are not divided by it.
    bool demean, zscore;
    Interval baseline; // unused if its `text` is nullptr
    bool uses_median;  // the baseline is the median of the entire axis
    bool decibels;
    const char *over; // axes, as for grouping_parse; nullptr for time, or else space
} NormalizeParams;

bool normalize_run(const NormalizeParams *params, Dataset *dataset, const Context *context,
                   Error *err);
