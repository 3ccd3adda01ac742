// Thresholding of DWT detail bands, with separate statistics for each channel.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/ops/threshold/params.h"

// Deferred bands stay deferred, unless the threshold comes from ranking all of them.
bool threshold_details(const ThresholdParams *params, Dataset *dataset, const Context *context,
                       Error *err);
