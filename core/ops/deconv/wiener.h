// The Wiener filter as a convolution kernel.
#pragma once

#include "core/ops/conv/problem.h"

// Allocates `kernel` as (kernel batch, taps), for a symmetric boundary. Its spectrum is conj(K) /
// (|K|^2 + `balance`). It extends until it has decayed, or over the full period of the mirrored
// data.
bool wiener_build_kernel(const ConvProblem *problem, double balance, Array *kernel, Error *err);
