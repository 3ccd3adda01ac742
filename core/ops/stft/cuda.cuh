// Declarations shared by the generic and the fused CUDA analysis.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/stft/kernels.h"
}

template <typename T>
__device__ inline T compute_power(Complex<T> value) {
    return value.re * value.re + value.im * value.im;
}

// Returns whether the fused kernel supports `job`: a real signal, a power-of-two window in its
// range, and enough shared memory. The kernel is single precision only.
bool stft_can_fuse(const AnalysisJob *job);
bool stft_analyze_fused(const AnalysisJob *job, StftMemory *memory, Error *err);
