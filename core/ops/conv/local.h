// A dense convolution as a local operator.
#pragma once

#include "core/data/lazy/local.h"
#include "core/ops/conv/problem.h"

// On success, takes ownership of `problem->weights`; on failure, returns nullptr. With `is_lazy`,
// the operator checks its output for overflow, since its input is read only later.
[[nodiscard]] LocalOperator *conv_create_local(ConvProblem *problem, const Array *input,
                                               bool is_lazy, const Context *context, Error *err);
