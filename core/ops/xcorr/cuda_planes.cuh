// Passes over entire planes on the GPU: moments, normalization and peak search. A warp processes
// one part of a plane, and a second kernel reduces each plane's parts. The kernels are
// memory-bound.
#pragma once

#include "core/ops/xcorr/cuda.cuh"

enum { PART_SIZE = 4096, LOADS_IN_FLIGHT = 8, MAX_REDUCTION_THREADS = 512 };

struct Part {
    int64_t plane, first;
    int count; // 0 beyond the last plane
};

__device__ inline Part get_warp_part(int64_t plane_count, int64_t size) {
    const int64_t part_count = ceil_div(size, PART_SIZE), task = get_warp_task();
    const int64_t plane = part_count == 1 ? task : task / part_count,
                  first = (task - plane * part_count) * PART_SIZE;
    return {plane, first, plane < plane_count ? (int)min64(PART_SIZE, size - first) : 0};
}

static unsigned count_part_blocks(int64_t plane_count, int64_t size) {
    return count_launch_blocks(plane_count * ceil_div(size, PART_SIZE), TASK_WARPS);
}

// Calls `use(i, load(i))` for every WARP-th index below `count`, from this lane's, with several
// loads in flight.
template <typename Load, typename Consume>
__device__ inline void for_each_loaded(int count, Load load, Consume use) {
    for (int first = get_lane_index(); first < count; first += LOADS_IN_FLIGHT * WARP) {
        decltype(load(0)) values[LOADS_IN_FLIGHT];
#pragma unroll
        for (int j = 0; j < LOADS_IN_FLIGHT; j++)
            values[j] = load(min(first + j * WARP, count - 1));
#pragma unroll
        for (int j = 0; j < LOADS_IN_FLIGHT; j++)
            if (first + j * WARP < count)
                use(first + j * WARP, values[j]);
    }
}

// A warp owns one part of up to PART_SIZE elements of `planes.data`, which is (count, size), and a
// lane every WARP-th element of it. The warps of a block are independent. Lane 0 writes to
// `partial`, (count, parts), or directly to `moments` if a plane has one part.
template <typename T>
__global__ void sum_parts(Planes planes, Sums *partial, Moments *moments) {
    const Part part = get_warp_part(planes.count, planes.size);
    if (!part.count)
        return;
    const T *plane = (const T *)planes.data + part.plane * planes.size,
            *values = plane + part.first;
    const double first = plane[0];
    Sums sums = {};
    T low = plane[0], high = low;
    for_each_loaded(
        part.count, [&](int i) { return values[i]; },
        [&](int, T value) {
            const double double_value = value, difference = double_value - first;
            sums.differences += difference, sums.squared_differences += difference * difference;
            sums.energy += double_value * double_value;
            low = min(low, value), high = max(high, value);
        });
    sums.low = low, sums.high = high;
    sums = warp_reduce(sums, merge_sums);
    if (get_lane_index() == 0 && planes.size > PART_SIZE)
        partial[get_warp_task()] = sums;
    else if (get_lane_index() == 0)
        moments[part.plane] = moments_from_sums(sums, first, planes.size);
}

// A block owns one plane: one row of `partial`, which is (count, parts). A thread owns every
// blockDim.x-th part. Each warp reduces into shared memory, and the first warp reduces those
// results into `moments[plane]`.
template <typename T>
__global__ void __launch_bounds__(MAX_REDUCTION_THREADS)
    reduce_part_sums(Planes planes, const Sums *partial, Moments *moments) {
    __shared__ Sums warp_sums[MAX_REDUCTION_THREADS / WARP];
    const int64_t plane = blockIdx.x, part_count = ceil_div(planes.size, PART_SIZE);
    const double first = ((const T *)planes.data)[plane * planes.size];
    const Sums identity = {0, 0, 0, first, first};
    Sums sums = identity;
#pragma unroll 4
    for (int64_t i = threadIdx.x; i < part_count; i += blockDim.x)
        sums = merge_sums(sums, partial[plane * part_count + i]);
    sums = warp_reduce(sums, merge_sums);
    if (get_lane_index() == 0)
        warp_sums[threadIdx.x / WARP] = sums;
    __syncthreads();
    if (threadIdx.x >= WARP)
        return;
    sums = warp_reduce(threadIdx.x < blockDim.x / WARP ? warp_sums[threadIdx.x] : identity,
                       merge_sums);
    if (threadIdx.x == 0)
        moments[plane] = moments_from_sums(sums, first, planes.size);
}

template <typename T>
static bool compute_moments(const Planes *planes, Moments *moments, XcorrWorkspace *work,
                            Error *err) {
    const int64_t part_count = ceil_div(planes->size, PART_SIZE);
    Sums *partial =
        reserve_scratch<Sums>(work, part_count > 1 ? planes->count * part_count : 0, err);
    if (!partial)
        return false;
    sum_parts<T><<<count_part_blocks(planes->count, planes->size), TASK_THREADS>>>(*planes, partial,
                                                                                   moments);
    if (part_count > 1)
        reduce_part_sums<T><<<(unsigned)planes->count,
                              (unsigned)min64(MAX_REDUCTION_THREADS, round_up(part_count, WARP))>>>(
            *planes, partial, moments);
    return cuda_check_launch(err);
}

// A warp owns one part of a plane, and a lane every WARP-th element of it. The warps of a block are
// independent. `planes.data` and `out` are (count, size).
template <typename T>
__global__ void centre_parts(Planes planes, const Moments *moments, T *out) {
    const Part part = get_warp_part(planes.count, planes.size);
    if (!part.count)
        return;
    const int64_t start = part.plane * planes.size + part.first;
    const double mean = moments[part.plane].mean;
    for_each_loaded(
        part.count, [&](int i) { return ((const T *)planes.data + start)[i]; },
        [&](int i, T value) { (out + start)[i] = (T)(value - mean); });
}

template <typename T>
static bool subtract_means(const Planes *planes, const Moments *moments, void *out, Error *err) {
    centre_parts<<<count_part_blocks(planes->count, planes->size), TASK_THREADS>>>(*planes, moments,
                                                                                   (T *)out);
    return cuda_check_launch(err);
}

// Normalizes `surfaces.out` in place, viewed as contiguous groups of `row_count` rows that share
// one gain. A warp owns one part of a group, and a lane every WARP-th element of it. The warps of a
// block are independent.
template <typename T>
__global__ void divide_parts(const __grid_constant__ Surfaces surfaces, Divisor divisor,
                             int64_t row_count) {
    const Pairs &pairs = surfaces.pairs;
    const int64_t size = row_count * pairs.out[AXIS_LAST] * pairs.component_count;
    const Part part =
        get_warp_part(pairs.plane_count * pairs.out[0] * pairs.out[1] / row_count, size);
    if (!part.count)
        return;
    T *values = (T *)surfaces.out + part.plane * size + part.first;
    const double gain = compute_row_gain(&surfaces, divisor, part.plane * row_count);
    for_each_loaded(
        part.count, [&](int i) { return values[i]; },
        [&](int i, T value) {
            const int64_t x = (part.first + i) >> (pairs.component_count - 1);
            values[i] = (T)(divisor == DIVIDE_BY_OVERLAP
                                ? value * gain / count_axis_overlap(&pairs, AXIS_LAST, x)
                                : value * gain);
        });
}

template <typename T>
static bool divide_surfaces(const Surfaces *surfaces, Divisor divisor, Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    const int64_t rows_per_plane = pairs->out[0] * pairs->out[1],
                  row_count = divisor == DIVIDE_BY_OVERLAP ? 1 : rows_per_plane;
    divide_parts<T><<<count_part_blocks(pairs->plane_count * rows_per_plane / row_count,
                                        row_count * pairs->out[AXIS_LAST] * pairs->component_count),
                      TASK_THREADS>>>(*surfaces, divisor, row_count);
    return cuda_check_launch(err);
}

// A warp owns one part of a plane of `surfaces.out`, which is (planes, z, y, x), and a lane every
// WARP-th element of it. The warps of a block are independent. Lane 0 writes the part's extremes to
// `partial`, (planes, parts).
template <typename T>
__global__ void search_parts(const __grid_constant__ Surfaces surfaces, Extremes *partial) {
    const int64_t size = xcorr_count_elements(surfaces.pairs.out);
    const Part part = get_warp_part(surfaces.pairs.plane_count, size);
    if (!part.count)
        return;
    const T *values =
        (const T *)surfaces.out + (part.plane * size + part.first) * surfaces.pairs.component_count;
    Extremes result = {{-INFINITY, part.first}, {-INFINITY, part.first}};
    const auto update_extremes = [&](int i, double height) {
        if (height > result.top.height)
            result.top = {height, part.first + i};
        if (-height > result.bottom.height && surfaces.pairs.component_count == 1)
            result.bottom = {-height, part.first + i};
    };
    if (surfaces.pairs.component_count == 1)
        for_each_loaded(part.count, [&](int i) { return values[i]; }, update_extremes);
    else
        for_each_loaded(
            part.count, [&](int i) { return get_height(values, 2, i); }, update_extremes);
    result = warp_reduce(result, merge_extremes);
    if (get_lane_index() == 0)
        partial[get_warp_task()] = result;
}

// A warp owns one plane: one row of `partial`, which is (planes, parts). A lane owns every WARP-th
// part and, with `finds_second_peak`, every WARP-th element of the surface. The warps of a block
// are independent. Lane 0 writes `peaks[plane]`.
template <typename T>
__global__ void fit_peaks(const __grid_constant__ Surfaces surfaces, const Extremes *partial,
                          bool finds_second_peak, SurfacePeak *peaks) {
    const Pairs *pairs = &surfaces.pairs;
    const int64_t plane = get_warp_task(), size = xcorr_count_elements(pairs->out),
                  part_count = ceil_div(size, PART_SIZE);
    if (plane >= pairs->plane_count)
        return;
    const T *surface = (const T *)surfaces.out + plane * size * pairs->component_count;
    Extremes extremes = partial[plane * part_count];
    for_each_loaded((int)part_count, [&](int i) { return partial[plane * part_count + i]; },
                    [&](int, Extremes other) { extremes = merge_extremes(extremes, other); });
    int64_t peak_index = 0;
    const SurfacePeak peak =
        fit_best_peak(pairs, surface, warp_reduce(extremes, merge_extremes), &peak_index);
    T best = 0;
    for (int i = get_lane_index(); finds_second_peak && i < size; i += WARP)
        if (surface[i] > best && i != peak_index && is_local_maximum(pairs, surface, i))
            best = surface[i];
    best = warp_reduce(best, [](T a, T b) { return max(a, b); });
    if (get_lane_index() == 0) {
        peaks[plane] = peak;
        peaks[plane].second_peak = best;
    }
}

template <typename T>
static bool find_peaks(const Surfaces *surfaces, bool finds_second_peak, SurfacePeak *peaks,
                       XcorrWorkspace *work, Error *err) {
    const int64_t plane_count = surfaces->pairs.plane_count,
                  size = xcorr_count_elements(surfaces->pairs.out);
    SurfacePeak *device_peaks = (SurfacePeak *)reserve_scratch<char>(
        work, plane_count * (sizeof(SurfacePeak) + ceil_div(size, PART_SIZE) * sizeof(Extremes)),
        err);
    if (!device_peaks)
        return false;
    Extremes *partial = (Extremes *)(device_peaks + plane_count);
    search_parts<T><<<count_part_blocks(plane_count, size), TASK_THREADS>>>(*surfaces, partial);
    fit_peaks<T><<<count_launch_blocks(plane_count, TASK_WARPS), TASK_THREADS>>>(
        *surfaces, partial, finds_second_peak, device_peaks);
    return cuda_check_launch(err) &&
           gpu_read(peaks, device_peaks, plane_count * sizeof *device_peaks, err);
}
