// The axes of a convolution's result.
#pragma once

#include "core/ops/conv/problem.h"

// Returns the axes of the main array of `dataset`, with each start moved to the first sample of the
// result. Also shifts the frame time.
Axes conv_get_result_axes(const ConvProblem *problem, const ConvParams *params, Dataset *dataset);
