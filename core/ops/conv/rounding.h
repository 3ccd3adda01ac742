// Removes the FFT's rounding error where the exact result is zero, since `regions` and `peaks`
// would detect it.
#pragma once

#include "core/ops/conv/problem.h"

// Call after conv_solver_run. If `solver` used the FFT and at least 1/16 of `in` is zero, sets the
// values of each plane of `out` that are within rounding error of zero to zero.
bool conv_clear_rounding(const ConvSolver *solver, const void *in, void *out, Error *err);
