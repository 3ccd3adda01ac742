// Converts complex arrays to separate real and imaginary planes, and the reverse.
#pragma once

#include "core/ops/conv/problem.h"

// Replaces `array` with a real (2, elements) array: the real parts, then the imaginary parts.
bool conv_split_parts(Array *array, Precision precision, Error *err);

// Combines the real `results`, (kernel parts, kernels, data parts, elements), into the complex
// `joined`, (kernels, elements). `joined` must be allocated on the host.
bool conv_join_parts(const ConvProblem *problem, Array *results, Array *joined, Error *err);
