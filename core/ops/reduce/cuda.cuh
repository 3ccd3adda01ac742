// The median kernels of cuda_median.cu.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/reduce/kernels.h"
}

template <typename T>
bool median_on_gpu(const Reduction *job, Scratch *scratch, Error *err);
