// Helpers shared by the GPU kernels of xcorr. Most kernels assign one task to a warp: a part of a
// plane, or a strip.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/xcorr/deformation.h"
#include "core/ops/xcorr/formulas.h"
#include "core/ops/xcorr/resample.h"
#include "core/ops/xcorr/small.h"
#include "core/ops/xcorr/strips.h"
}

enum { TASK_WARPS = 4, TASK_THREADS = TASK_WARPS * WARP };

__device__ inline int get_lane_index() {
    return threadIdx.x % WARP;
}

__device__ inline int64_t get_warp_task() {
    return (int64_t)blockIdx.x * TASK_WARPS + threadIdx.x / WARP;
}

// Returns the reduction of all lanes' values to every lane, in a deterministic order.
template <typename Value, typename Reduce>
__device__ inline Value warp_reduce(Value value, Reduce reduce) {
#pragma unroll
    for (int distance = WARP / 2; distance; distance /= 2)
        value = reduce(value, shuffle_from_lane(value, get_lane_index() ^ distance));
    return value;
}

template <typename T>
static T *reserve_scratch(XcorrWorkspace *work, int64_t count, Error *err) {
    return (T *)scratch_reserve(&work->scratch, DEVICE_CUDA, multiply_sizes(count, sizeof(T)), err);
}
