// The resampling stage, with zero delay. A streamed input remains streamed.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"

Cost resample_estimate_cost(Measure rate, const Dataset *dataset, const Context *context);
// N samples become ceil(N * ratio), and the time of the first sample is unchanged.
bool resample_run(Measure rate, Dataset *dataset, const Context *context, Error *err);
