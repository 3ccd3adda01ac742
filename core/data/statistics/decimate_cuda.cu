// Each warp reduces one pixel of one row. Device memory bandwidth limits the speed.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/data/statistics/decimate_strips.h"
}

enum { THREADS = 256 };

static __global__ void find_extremes(const __grid_constant__ Decimation job) {
    const int64_t item = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / WARP;
    if (item >= job.region.row_count * job.pixel_count)
        return;
    int64_t first, end;
    decimation_get_range(&job, item, &first, &end);
    double low = INFINITY, high = -INFINITY;
#pragma unroll 4
    for (int64_t i = first + threadIdx.x % WARP; i < end; i += WARP) {
        const double value = decimation_get_value(job.values, job.dtype, i);
        low = fmin(low, value), high = fmax(high, value);
    }
    for (int distance = WARP / 2; distance; distance /= 2) {
        low = fmin(low, __shfl_xor_sync(FULL_WARP, low, distance));
        high = fmax(high, __shfl_xor_sync(FULL_WARP, high, distance));
    }
    if (threadIdx.x % WARP == 0)
        job.extremes[2 * item] = low, job.extremes[2 * item + 1] = high;
}

bool decimate_on_gpu(const Decimation *job, Error *err) {
    find_extremes<<<count_launch_blocks(job->region.row_count * job->pixel_count, THREADS / WARP),
                    THREADS>>>(*job);
    return cuda_check_launch(err);
}
