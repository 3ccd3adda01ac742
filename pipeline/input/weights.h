// Loads the weights of a convolution kernel from a file or a name.
#pragma once

#include "io/format.h"
#include "pipeline/options/operands.h"

// Fills the empty `kernel` with one array of finite float64 or complex128 values. `*format` becomes
// the file's format, or nullptr.
bool weights_load(const OperandRequest *request, const ReadOptions *read_options,
                  const Dataset *input, int dims, Dataset *kernel, const Format **format,
                  Error *err);
// Inserts axes of size 1 into the shape of `weights`, after any channel axes, so that its last
// `dims` axes are the convolved ones. Fails if it has more axes than `input`.
bool weights_fit(Array *weights, bool is_text, const Shape *input, int dims, Error *err);
// Makes each channel of fitted weights sum to 1.
bool weights_scale_to_unit_sum(const OperandRequest *request, int dims, Array *weights, Error *err);
