// One convolution with dense weights and one boundary, which conv_run composes.
#pragma once

#include "core/ops/conv/params.h"

Cost conv_estimate_dense(const ConvParams *params, const Dataset *dataset, const Context *context);
[[nodiscard]] bool conv_run_dense(const ConvParams *params, Dataset *dataset,
                                  const Context *context, Error *err);
