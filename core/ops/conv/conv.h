// Convolution in one to four dimensions, as a stage.
#pragma once

#include "core/ops/conv/params.h"

Cost conv_estimate_cost(const ConvParams *params, const Dataset *dataset, const Context *context);

// out[n] = sum_k kernel[k] * data[n + start - k], along the axes that dataset_resolve_dims gives.
// `start` is 0 for CONV_FULL, conv_get_kernel_origin for CONV_SAME, and K - 1 for CONV_VALID. The
// dataset becomes `data`, in the context's precision. The result is lazy for a stream, or if it is
// too large for memory. The kernels are copied.
bool conv_run(const ConvParams *params, Dataset *dataset, const Context *context, Error *err);

// As conv_run, for data with missing values, which stay missing. Near them the kernel is
// renormalized to its full sum, so its weights must not be negative.
bool conv_run_with_missing_values(const ConvParams *params, Dataset *dataset,
                                  const Context *context, Error *err);

// Calls conv_run or conv_run_with_missing_values, as the data require. Coordinate lists and the
// cone of influence are preserved.
bool conv_run_with_auxiliary_arrays(const ConvParams *params, Dataset *dataset,
                                    const Context *context, Error *err);
