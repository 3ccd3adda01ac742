// Each warp copies a contiguous span of one row. Device memory bandwidth limits the speed.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/pad/pad.h"
}

enum { WARPS_PER_BLOCK = 8, ITEMS_PER_THREAD = 16, WARP_SPAN = WARP * ITEMS_PER_THREAD };

template <typename T>
static __global__ void copy_padded_span(const __grid_constant__ Padding job, int64_t row_count) {
    const int64_t task = (int64_t)blockIdx.x * WARPS_PER_BLOCK + threadIdx.x / WARP,
                  span_count = ceil_div(job.out[0], WARP_SPAN), row = task / span_count;
    if (row >= row_count)
        return;
    const int64_t source = padding_get_source_row(&job, row),
                  first = task % span_count * WARP_SPAN + threadIdx.x % WARP;
    T values[ITEMS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < ITEMS_PER_THREAD; i++) {
        const int64_t x = boundary_map_index(
            job.boundary, min64(first + i * WARP, job.out[0] - 1) + job.origin[0], job.in[0]);
        values[i] = source < 0 || x < 0 ? 0 : __ldg((const T *)job.from + source * job.in[0] + x);
    }
#pragma unroll
    for (int i = 0; i < ITEMS_PER_THREAD; i++)
        if (first + i * WARP < job.out[0])
            ((T *)job.to)[row * job.out[0] + first + i * WARP] = values[i];
}

bool pad_planes_cuda(const Padding *job, Precision precision, Error *err) {
    const int64_t row_count = job->plane_count * job->out[2] * job->out[1];
    const auto kernel =
        precision == PRECISION_SINGLE ? copy_padded_span<float> : copy_padded_span<double>;
    kernel<<<count_launch_blocks(row_count * ceil_div(job->out[0], WARP_SPAN), WARPS_PER_BLOCK),
             WARPS_PER_BLOCK * WARP>>>(*job, row_count);
    return cuda_check_launch(err);
}
