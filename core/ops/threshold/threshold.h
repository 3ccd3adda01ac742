// The threshold stage, which shrinks small values to zero.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/ops/threshold/params.h"

bool threshold_check(const ThresholdParams *params, Error *err);

// For a DWT, shrinks the details, with separate statistics for each channel; otherwise shrinks the
// main array, its peers and any residual. With sigma = median |finest details outside flat areas| /
// 0.6745, scaled by each band's noise gain relative to the finest band:
// - universal: sigma * sqrt(2 ln n)
// - bayes: sigma^2 / sqrt(max(mean(band^2) - sigma^2, tiny))
// - sure: see sure.h
// - wiener: see kernels.h
bool threshold_run(const ThresholdParams *params, Dataset *dataset, const Context *context,
                   Error *err);
