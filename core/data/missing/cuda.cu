// A grid-stride loop over the values. Device memory bandwidth limits the speed.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/data/missing/find.h"
}

enum { THREADS = 256, MAX_BLOCK_COUNT = 2048, FOUND_LARGE = 1, FOUND_MISSING = 2 };

template <typename T>
__global__ void scan_values(const T *data, int64_t count, unsigned *flags) {
    const T large_threshold = (T)((int64_t)1 << OVERFLOW_RISK_EXPONENT);
    unsigned thread_flags = 0;
#pragma unroll 8
    for (int64_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS)
        thread_flags |= !isfinite(data[i])                 ? FOUND_MISSING
                        : fabs(data[i]) >= large_threshold ? FOUND_LARGE
                                                           : 0;
    if (thread_flags)
        atomicOr(flags, thread_flags);
}

bool gpu_find_missing(Reals reals, int64_t count, bool *has_missing, bool *has_large_values,
                      Error *err) {
    unsigned flags = 0;
    count *= reals.component_count;
    unsigned *device_flags = (unsigned *)gpu_get_scratch(sizeof flags, err);
    if (!device_flags || !cuda_check(cudaMemsetAsync(device_flags, 0, sizeof flags), err))
        return false;
    const unsigned block_count = (unsigned)max64(1, min64(MAX_BLOCK_COUNT, count / THREADS));
    if (reals.precision == PRECISION_SINGLE)
        scan_values<<<block_count, THREADS>>>((const float *)reals.data, count, device_flags);
    else
        scan_values<<<block_count, THREADS>>>((const double *)reals.data, count, device_flags);
    if (!cuda_check_launch(err) || !gpu_read(&flags, device_flags, sizeof flags, err))
        return false;
    *has_missing = flags & FOUND_MISSING, *has_large_values = flags & FOUND_LARGE;
    return true;
}
