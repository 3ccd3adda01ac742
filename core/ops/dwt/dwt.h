// The discrete wavelet transform and its inverse, as stages from a dataset to a dataset.
#pragma once

#include "core/ops/dwt/decimated.h"

typedef struct {
    const DwtWavelet *wavelet; // nullptr selects cdf97, or sym4 with `stationary` or `packets`.
    int64_t levels;            // 0 selects five, or as many as fit.
    bool has_mode;             // If false: reflect for lifted wavelets, symmetric for the others.
    DwtMode mode;
    bool stationary, packets;
} DwtParams;

// Estimates the cost of either direction, or of a threshold: each is about one pass over the bands.
Cost dwt_estimate_cost(const Dataset *dataset, const Context *context);
Cost dwt_estimate_forward_cost(const DwtParams *params, const Dataset *dataset,
                               const Context *context);

bool dwt_check(const DwtParams *params, Error *err);

// Replaces `dataset` with `approx` (the main array) and the details, coarsest first; see layout.h.
bool dwt_run(const DwtParams *params, Dataset *dataset, const Context *context, Error *err);

typedef struct {
    int64_t drop_levels;
} IdwtParams;

// Replaces `dataset` with the reconstructed array `data`.
bool idwt_run(const IdwtParams *params, Dataset *dataset, const Context *context, Error *err);
