// Magnitudes, extremes and histograms. Each kernel is a grid-stride loop with a bounded grid size.
#include "core/ops/detect/cuda.cuh"

enum { MAX_BLOCK_COUNT = 1024, ITEMS_PER_THREAD = 8, SHARED_BINS = 4096 };

static unsigned count_blocks(int64_t count) {
    return (unsigned)min64(MAX_BLOCK_COUNT, ceil_div(count, THREAD_COUNT * ITEMS_PER_THREAD));
}

template <typename Body>
__device__ inline void for_each_element(int64_t count, Body body) {
#pragma unroll 4
    for (int64_t i = get_thread_index(); i < count; i += gridDim.x * THREAD_COUNT)
        body(i);
}

// A thread owns every (grid size)-th element of the flat arrays `in`, which is interleaved complex,
// and `out`. A warp's accesses are coalesced, and blocks share no state.
template <typename T>
__global__ void compute_magnitudes(const Complex<T> *in, int64_t count, T *out) {
    for_each_element(count, [&](int64_t i) {
        const Complex<T> value = load_read_only(in + i);
        out[i] = (T)compute_magnitude(value.re, value.im, type_precision<T>);
    });
}

bool detect_compute_magnitudes(const void *pairs, int64_t count, Precision precision, void *out,
                               Error *err) {
    return dispatch_precision(precision, [&](auto type) {
        using T = decltype(type);
        compute_magnitudes<<<count_blocks(count), THREAD_COUNT>>>((const Complex<T> *)pairs, count,
                                                                  (T *)out);
        return cuda_check_launch(err);
    });
}

// A thread owns every (grid size)-th element of the flat array `data`. Each warp reduces by
// shuffles and writes one (minimum, maximum) entry of `out`, which the host reduces. Blocks use no
// shared memory.
template <typename T>
__global__ void find_warp_extremes(const T *data, int64_t count, double2 *out) {
    T low = data[0], high = low;
    for_each_element(count, [&](int64_t i) { low = min(low, data[i]), high = max(high, data[i]); });
    for (int distance = WARP / 2; distance; distance /= 2) {
        low = min(low, __shfl_xor_sync(FULL_WARP, low, distance));
        high = max(high, __shfl_xor_sync(FULL_WARP, high, distance));
    }
    if (threadIdx.x % WARP == 0)
        out[get_thread_index() / WARP] = {low, high};
}

bool detect_find_extremes(const Field *field, Scratch *scratch, double *min_value,
                          double *max_value, Error *err) {
    double2 warp_extremes[MAX_BLOCK_COUNT * THREAD_COUNT / WARP];
    const int64_t count = count_plane_elements(field),
                  warp_count = count_blocks(count) * THREAD_COUNT / WARP;
    double2 *out = (double2 *)scratch_reserve(scratch, DEVICE_CUDA, sizeof warp_extremes, err);
    const auto launch = [&](auto type) {
        find_warp_extremes<<<count_blocks(count), THREAD_COUNT>>>(
            (const decltype(type) *)field->data, count, out);
        return cuda_check_launch(err);
    };
    if (!out || !dispatch_precision(field->precision, launch) ||
        !gpu_read(warp_extremes, out, warp_count * sizeof *warp_extremes, err))
        return false;
    *min_value = INFINITY, *max_value = -INFINITY;
    for (int warp = 0; warp < warp_count; warp++)
        *min_value = fmin(*min_value, warp_extremes[warp].x),
        *max_value = fmax(*max_value, warp_extremes[warp].y);
    return true;
}

// A thread owns every (grid size)-th element of the flat array `data`. A block owns a copy of the
// edges and a private histogram in shared memory, which it adds atomically to the flat array
// `counts`. With more than SHARED_BINS bins, threads update `counts` directly.
template <typename T>
__global__ void count_bins(const T *data, int64_t count, const __grid_constant__ Bins bins,
                           unsigned long long *counts) {
    __shared__ unsigned block_counts[SHARED_BINS];
    __shared__ double edges[REAL_BINS + 1];
    const int shared_bin_count = bins.count <= SHARED_BINS ? (int)bins.count : 0;
    for (int bin = threadIdx.x; bin < shared_bin_count; bin += THREAD_COUNT)
        block_counts[bin] = 0;
    for (int edge = threadIdx.x; edge <= REAL_BINS; edge += THREAD_COUNT)
        edges[edge] = bins.edges[edge];
    __syncthreads();
    const double scale = bins_per_unit(&bins);
    for_each_element(count, [&](int64_t i) {
        const int64_t bin = find_bin(data[i], edges, bins.is_integer, scale);
        if (shared_bin_count)
            atomicAdd(&block_counts[bin], 1);
        else
            atomicAdd(&counts[bin], 1);
    });
    __syncthreads();
    for (int bin = threadIdx.x; bin < shared_bin_count; bin += THREAD_COUNT)
        if (block_counts[bin])
            atomicAdd(&counts[bin], block_counts[bin]);
}

bool detect_compute_histogram(const Field *field, const Bins *bins, Scratch *scratch,
                              int64_t *counts, Error *err) {
    const int64_t count = count_plane_elements(field), bytes = bins->count * sizeof *counts;
    auto *out = (unsigned long long *)scratch_reserve(scratch, DEVICE_CUDA, bytes, err);
    const auto launch = [&](auto type) {
        count_bins<<<count_blocks(count), THREAD_COUNT>>>((const decltype(type) *)field->data,
                                                          count, *bins, out);
        return cuda_check_launch(err);
    };
    return out && cuda_check(cudaMemsetAsync(out, 0, bytes), err) &&
           dispatch_precision(field->precision, launch) && gpu_read(counts, out, bytes, err);
}
