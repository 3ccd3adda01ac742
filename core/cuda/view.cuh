// Warp-level loads through a View.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/data/array/view.h"
}

// Not inlined, since few warps need a full offset computation per element.
static __device__ __noinline__ int64_t get_offset_out_of_line(const View &view, int64_t element) {
    return view_get_offset(&view, element);
}

// The warp loads N * WARP elements from `first`, of which those before `end` are valid. Sets
// values[k] to load(offset) for this lane's element, first + k * WARP + lane.
template <int N, typename T, typename Load>
__device__ inline void view_load(const View &view, int64_t first, int64_t end, T (&values)[N],
                                 Load load) {
    const int lane = threadIdx.x % WARP;
    if (first + N * WARP > end || view.size[0] < N * WARP / 2 || view.indexed_axis == 0) {
#pragma unroll
        for (int k = 0; k < N; k++)
            values[k] = load(get_offset_out_of_line(view, min64(first + k * WARP + lane, end - 1)));
        return;
    }
    const int64_t stride = view.stride[0], start = view_get_offset(&view, first),
                  run_length = view_get_run_length(&view, first);
    if (run_length >= N * WARP && stride == 1) {
#pragma unroll
        for (int k = 0; k < N; k++)
            values[k] = load(start + lane + k * WARP);
    } else if (run_length >= N * WARP && stride == 0) {
        const T value = load(start);
#pragma unroll
        for (int k = 0; k < N; k++)
            values[k] = value;
    } else {
        // The elements span at most three runs.
        const int second_start = (int)min64(run_length, N * WARP),
                  third_start = (int)min64(run_length + view.size[0], N * WARP);
        const int64_t run_origins[] = {
            get_offset_out_of_line(view, min64(first + second_start, end - 1)) -
                second_start * stride,
            get_offset_out_of_line(view, min64(first + third_start, end - 1)) -
                third_start * stride};
#pragma unroll
        for (int k = 0; k < N; k++) {
            const int index = lane + k * WARP;
            values[k] = load((index < second_start  ? start
                              : index < third_start ? run_origins[0]
                                                    : run_origins[1]) +
                             index * stride);
        }
    }
}
