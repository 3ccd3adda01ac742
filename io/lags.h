// A validated view of an xcorr result, for the writers. It may come from an edited npz.
#pragma once

#include "core/ops/xcorr/xcorr.h"

typedef struct {
    Array *data; // (planes, count[0], ..., count[dims - 1])
    int dims;
    int64_t plane_count, plane_size;
    int64_t first[XCORR_MAX_DIMS], count[XCORR_MAX_DIMS]; // first lag and lag count of each axis
} Lags;

// Returns the number of correlated axes, or 0 if the main array is not a correlation.
int lags_get_axis_count(const Dataset *dataset);

// Requires lags_get_axis_count(dataset) > 0. Fails unless the lag arrays match the data shape and
// increase in steps of 1.
bool lags_read(Lags *lags, Dataset *dataset, Error *err);
