// The element-wise kernels of deconv. A thread loads all its elements before it stores any. The
// kernels are memory-bound.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/deconv/update.h"
}

enum { THREAD_COUNT = 256, ELEMENTS_PER_THREAD = 4 };

template <typename Body>
__device__ inline void for_each_thread_element(int64_t count, Body body) {
#pragma unroll
    for (int i = 0; i < ELEMENTS_PER_THREAD; i++) {
        const int64_t index =
            ((int64_t)blockIdx.x * ELEMENTS_PER_THREAD + i) * THREAD_COUNT + threadIdx.x;
        if (index < count)
            body(i, index);
    }
}

// A block owns THREAD_COUNT * ELEMENTS_PER_THREAD consecutive elements of the flat arrays
// `job.data` and `job.blurred`. A thread owns every THREAD_COUNT-th of them, so a warp's accesses
// are coalesced.
template <typename T>
static __global__ void divide_elements(LucyRatio job) {
    T data[ELEMENTS_PER_THREAD], blurred[ELEMENTS_PER_THREAD];
    for_each_thread_element(job.count, [&](int i, int64_t index) {
        data[i] = ((const T *)job.data)[index], blurred[i] = ((T *)job.blurred)[index];
    });
    for_each_thread_element(job.count, [&](int i, int64_t index) {
        ((T *)job.blurred)[index] = data[i] / fmax(blurred[i], (T)job.floor);
    });
}

// A block owns THREAD_COUNT * ELEMENTS_PER_THREAD consecutive elements, and a thread every
// THREAD_COUNT-th of them. The four arrays of `job` are flat, with `job.count` elements each.
template <typename T>
static __global__ void update_elements(LucyUpdate job) {
    T correction[ELEMENTS_PER_THREAD], coverage[ELEMENTS_PER_THREAD],
        prediction[ELEMENTS_PER_THREAD], estimate[ELEMENTS_PER_THREAD];
    for_each_thread_element(job.count, [&](int i, int64_t index) {
        correction[i] = ((const T *)job.correction)[index],
        coverage[i] = ((const T *)job.coverage)[index];
        prediction[i] = ((T *)job.prediction)[index], estimate[i] = ((T *)job.estimate)[index];
    });
    for_each_thread_element(job.count, [&](int i, int64_t index) {
        lucy_update(correction[i], coverage[i], (T)job.momentum, &prediction[i], &estimate[i]);
        ((T *)job.prediction)[index] = prediction[i], ((T *)job.estimate)[index] = estimate[i];
    });
}

// A block owns THREAD_COUNT * ELEMENTS_PER_THREAD consecutive elements of the flat array `out`, and
// a thread every THREAD_COUNT-th of them.
template <typename T>
static __global__ void fill_elements(T *out, int64_t count, T value) {
    for_each_thread_element(count, [&](int, int64_t index) { out[index] = value; });
}

template <typename T>
static bool compute_ratio(const LucyRatio *job, Error *err) {
    divide_elements<T>
        <<<count_launch_blocks(job->count, THREAD_COUNT * ELEMENTS_PER_THREAD), THREAD_COUNT>>>(
            *job);
    return cuda_check_launch(err);
}

template <typename T>
static bool update_estimate(const LucyUpdate *job, Error *err) {
    update_elements<T>
        <<<count_launch_blocks(job->count, THREAD_COUNT * ELEMENTS_PER_THREAD), THREAD_COUNT>>>(
            *job);
    return cuda_check_launch(err);
}

template <typename T>
static bool fill_array(void *out, int64_t count, double value, Error *err) {
    fill_elements<<<count_launch_blocks(count, THREAD_COUNT * ELEMENTS_PER_THREAD), THREAD_COUNT>>>(
        (T *)out, count, (T)value);
    return cuda_check_launch(err);
}

const DeconvKernels *deconv_get_cuda_kernels(Precision precision) {
    static const DeconvKernels kernels[] = {
        {compute_ratio<float>, update_estimate<float>, fill_array<float>},
        {compute_ratio<double>, update_estimate<double>, fill_array<double>}};
    return &kernels[precision];
}
