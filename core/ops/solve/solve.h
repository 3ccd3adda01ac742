// Linear systems over the last two axes, as a stage.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/data/dataset/operand.h"

// `rhs` is B: a matrix or a vector, shared by the batch or one for each matrix. If it is nullptr, A
// is inverted.
Cost solve_estimate_cost(const Operand *rhs, const Dataset *dataset, const Context *context);
bool solve_run(const Operand *rhs, Dataset *dataset, const Context *context, Error *err);
