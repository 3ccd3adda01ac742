// CUDA threshold kernels. All but the Wiener kernel use a grid-stride loop with a bounded grid.
// They are bound by device memory or, for a small band, by the latency of reading the result.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/threshold/kernels.h"
}

enum { THREAD_COUNT = 256, MAX_BLOCKS = 1024, PER_THREAD = 8 };

static unsigned count_blocks(const Values *values) {
    return (unsigned)max64(1,
                           min64(MAX_BLOCKS, ceil_div(values->count, THREAD_COUNT * PER_THREAD)));
}

template <typename Work>
__device__ inline void for_each(int64_t count, Work work) {
#pragma unroll 4
    for (int64_t i = blockIdx.x * THREAD_COUNT + threadIdx.x; i < count;
         i += gridDim.x * THREAD_COUNT)
        work(i);
}

// Histograms the next digit of the contiguous `data`. Threads stride over the values. A block owns
// a histogram of DIGIT_COUNT counters in shared memory, and adds it to `counts` atomically.
template <typename T>
__global__ void count_block_digits(const T *data, int64_t count, double weight, KeyPrefix prefix,
                                   unsigned long long *counts) {
    __shared__ unsigned local_counts[DIGIT_COUNT];
    for (int digit = threadIdx.x; digit < DIGIT_COUNT; digit += THREAD_COUNT)
        local_counts[digit] = 0;
    __syncthreads();
    for_each(count, [&](int64_t i) {
        const int digit = get_next_digit(weight * (double)data[i], prefix);
        if (digit >= 0)
            atomicAdd(&local_counts[digit], 1);
    });
    __syncthreads();
    for (int digit = threadIdx.x; digit < DIGIT_COUNT; digit += THREAD_COUNT)
        if (local_counts[digit])
            atomicAdd(&counts[digit], local_counts[digit]);
}

// Threads stride over the contiguous `data`, and each warp writes one element of `sums`. The host
// adds them in a fixed order.
template <typename T>
__global__ void sum_warp_squares(const T *data, int64_t count, double *sums) {
    double sum = 0;
    for_each(count, [&](int64_t i) { sum += (double)data[i] * (double)data[i]; });
    for (int distance = WARP / 2; distance; distance /= 2)
        sum += __shfl_xor_sync(FULL_WARP, sum, distance);
    if (threadIdx.x % WARP == 0)
        sums[(blockIdx.x * THREAD_COUNT + threadIdx.x) / WARP] = sum;
}

// Shrinks the contiguous `data` in place. Threads stride over the values, each owning one at a
// time.
template <typename T>
__global__ void shrink_elements(T *data, int64_t count, double threshold, bool is_hard) {
    for_each(count, [&](int64_t i) {
        const double value = shrink_value((double)data[i], threshold, is_hard);
        data[i] = (T)(std::is_integral_v<T> ? rint(value) : value);
    });
}

template <typename T>
static bool count_digits(const Values *values, KeyPrefix prefix, int64_t *counts, Error *err) {
    int64_t host_counts[DIGIT_COUNT];
    void *results = gpu_get_scratch(sizeof host_counts, err);
    if (!results || !cuda_check(cudaMemsetAsync(results, 0, sizeof host_counts), err))
        return false;
    count_block_digits<<<count_blocks(values), THREAD_COUNT>>>((T *)values->data, values->count,
                                                               values_get_weight(values), prefix,
                                                               (unsigned long long *)results);
    if (!cuda_check_launch(err) || !gpu_read(host_counts, results, sizeof host_counts, err))
        return false;
    for (int digit = 0; digit < DIGIT_COUNT; digit++)
        counts[digit] += host_counts[digit];
    return true;
}

template <typename T>
static bool sum_squares(const Values *values, double *sum, Error *err) {
    double sums[MAX_BLOCKS * THREAD_COUNT / WARP];
    const unsigned warp_count = count_blocks(values) * THREAD_COUNT / WARP;
    void *results = gpu_get_scratch(sizeof sums, err);
    if (!results)
        return false;
    sum_warp_squares<<<count_blocks(values), THREAD_COUNT>>>((T *)values->data, values->count,
                                                             (double *)results);
    if (!cuda_check_launch(err) || !gpu_read(sums, results, warp_count * sizeof *sums, err))
        return false;
    *sum = 0;
    for (unsigned warp = 0; warp < warp_count; warp++)
        *sum += sums[warp];
    return true;
}

template <typename T>
static bool shrink_values(const Values *values, double threshold, bool is_hard, Error *err) {
    shrink_elements<<<count_blocks(values), THREAD_COUNT>>>((T *)values->data, values->count,
                                                            threshold, is_hard);
    return cuda_check_launch(err);
}

// A block owns one segment of a row, with a halo of WIENER_RADIUS columns on each side. A thread
// owns one column: it sums that column's squares into shared memory, then adds its neighbors' sums.
// The input and the output are row-major (size[2], size[1], size[0]).
template <typename T>
__global__ void apply_wiener_segment(const __grid_constant__ WienerJob job, unsigned segment_count,
                                     T scale) {
    __shared__ T columns[THREAD_COUNT];
    __shared__ int64_t rows[WIENER_SIDE * WIENER_SIDE];
    const int t = threadIdx.x, y_side = 2 * wiener_get_radius(&job, 1) + 1,
              count = y_side * (2 * wiener_get_radius(&job, 2) + 1);
    const int64_t row = blockIdx.x / segment_count, width = job.size[0];
    const int64_t x = (int64_t)(blockIdx.x % segment_count) * (THREAD_COUNT - 2 * WIENER_RADIUS) +
                      t - WIENER_RADIUS;
    if (t < count)
        rows[t] = wiener_get_row(&job, row, t % y_side - wiener_get_radius(&job, 1),
                                 t / y_side - wiener_get_radius(&job, 2)) *
                  width;
    __syncthreads();
    const T *column = (const T *)job.from + boundary_map_index(BOUNDARY_SYMMETRIC, x, width);
    T sum = 0;
#pragma unroll 7
    for (int i = 0; i < count; i++) {
        const T value = __ldg(column + rows[i]) * scale;
        sum += value * value;
    }
    columns[t] = sum;
    __syncthreads();
    if (t < WIENER_RADIUS || t >= THREAD_COUNT - WIENER_RADIUS || x >= width)
        return;
    T mean = 0;
    for (int k = -WIENER_RADIUS; k <= WIENER_RADIUS; k++)
        mean += columns[t + k];
    ((T *)job.to)[row * width + x] = column[row * width] * (1 - 1 / fmax(mean, (T)1));
}

template <typename T>
static bool apply_wiener(const WienerJob *job, Error *err) {
    const unsigned segment_count =
        count_launch_blocks(job->size[0], THREAD_COUNT - 2 * WIENER_RADIUS);
    apply_wiener_segment<<<segment_count *(unsigned)(job->size[1] * job->size[2]), THREAD_COUNT>>>(
        *job, segment_count, (T)wiener_get_scale(job));
    return cuda_check_launch(err);
}

// Mixes `data`, (3, `count`), in place. Threads stride over the pixels, each owning all three
// channels of one.
template <typename T>
__global__ void mix_pixels(T *data, int64_t count, bool is_inverse) {
    for_each(count, [&](int64_t i) {
        const T channels[] = {data[i], data[count + i], data[2 * count + i]};
#pragma unroll
        for (int to = 0; to < 3; to++) {
            T sum = 0;
#pragma unroll
            for (int from = 0; from < 3; from++)
                sum += (T)(is_inverse ? get_color_weight(from, to) : get_color_weight(to, from)) *
                       channels[from];
            data[to * count + i] = sum;
        }
    });
}

template <typename T>
static bool mix_colors(const Values *first, bool is_inverse, Error *err) {
    mix_pixels<<<count_blocks(first), THREAD_COUNT>>>((T *)first->data, first->count, is_inverse);
    return cuda_check_launch(err);
}

template <typename T, typename Real = std::conditional_t<sizeof(T) == sizeof(float), float, double>>
static const ThresholdKernels kernels = {count_digits<T>, sum_squares<T>, shrink_values<T>,
                                         apply_wiener<Real>, mix_colors<Real>};

const ThresholdKernels *threshold_get_cuda_kernels(DType dtype) {
    return dispatch_dtype(dtype, [](auto type) { return &kernels<decltype(type)>; });
}
