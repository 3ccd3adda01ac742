// The denominator of pearson on the GPU: prefix-sum tables, and the pass that reads them. The
// kernels are memory-bound.
#pragma once

#include "core/ops/xcorr/cuda_planes.cuh"

extern "C" {
#include "core/ops/xcorr/overlaps.h"
}

__device__ inline RunningSums add_running_sums(RunningSums a, RunningSums b) {
    return {a.sum + b.sum, a.squares + b.squares};
}

// A warp owns one part of up to PART_SIZE elements of a row, and a lane every WARP-th element of
// it. The warps of a block are independent. `data` is (row_count, width), and lane 0 writes the
// part's sums to `totals`, (row_count, parts).
template <typename T>
__global__ void sum_row_parts(const T *data, int64_t row_count, int64_t width,
                              RunningSums *totals) {
    const Part part = get_warp_part(row_count, width);
    if (!part.count)
        return;
    const T *values = data + part.plane * width + part.first;
    RunningSums sums = {};
    for_each_loaded(
        part.count, [&](int i) { return values[i]; },
        [&](int, double value) { sums = add_running_sums(sums, {value, value * value}); });
    sums = warp_reduce(sums, add_running_sums);
    if (get_lane_index() == 0)
        totals[get_warp_task()] = sums;
}

// A warp owns one part of a row, and scans it by shuffles, WARP elements at a time with one per
// lane. It starts from the previous part's entry in `totals`, which holds prefix sums as
// (row_count, parts). The warps of a block are independent. `data` and `table` are (row_count,
// width).
template <typename T>
__global__ void scan_parts(const T *data, int64_t row_count, int64_t width,
                           const RunningSums *totals, RunningSums *table) {
    const Part part = get_warp_part(row_count, width);
    if (!part.count)
        return;
    const int64_t start = part.plane * width + part.first;
    RunningSums before = part.first ? totals[get_warp_task() - 1] : RunningSums{};
    for (int first = 0; first < part.count; first += WARP) {
        const int i = first + get_lane_index();
        const double value = i < part.count ? data[start + i] : 0;
        RunningSums sums = {value, value * value};
        for (int distance = 1; distance < WARP; distance *= 2) {
            const RunningSums other = shuffle_from_lane(sums, get_lane_index() - distance);
            sums = get_lane_index() >= distance ? add_running_sums(sums, other) : sums;
        }
        sums = add_running_sums(before, sums);
        if (i < part.count)
            table[start + i] = sums;
        before = shuffle_from_lane(sums, WARP - 1);
    }
}

// Computes prefix sums in place along the middle axis of `table`, which is (count, length,
// inner_size). A block is one warp that owns WARP consecutive columns, and a thread owns one
// column.
static __global__ void accumulate_columns(RunningSums *table, int64_t count, int64_t length,
                                          int64_t inner_size) {
    const int64_t column = (int64_t)blockIdx.x * WARP + threadIdx.x;
    if (column >= count * inner_size)
        return;
    RunningSums *line = table + column / inner_size * length * inner_size + column % inner_size,
                sums = {};
    for (int64_t first = 0; first < length; first += 2 * LOADS_IN_FLIGHT) {
        RunningSums loaded[2 * LOADS_IN_FLIGHT];
        for (int j = 0; j < 2 * LOADS_IN_FLIGHT; j++)
            loaded[j] = line[min64(first + j, length - 1) * inner_size];
        for (int j = 0; j < 2 * LOADS_IN_FLIGHT; j++)
            if (first + j < length)
                line[(first + j) * inner_size] = sums = add_running_sums(sums, loaded[j]);
    }
}

static void accumulate_axis(RunningSums *table, int64_t count, int64_t length, int64_t inner_size) {
    if (length > 1)
        accumulate_columns<<<count_launch_blocks(count * inner_size, WARP), WARP>>>(
            table, count, length, inner_size);
}

template <typename T>
static bool build_sum_table(const Planes *planes, const int64_t *size, RunningSums *table,
                            XcorrWorkspace *work, Error *err) {
    const int64_t width = size[AXIS_LAST], row_count = planes->count * size[0] * size[1];
    const int64_t part_count = ceil_div(width, PART_SIZE);
    const T *data = (const T *)planes->data;
    RunningSums *totals =
        reserve_scratch<RunningSums>(work, part_count > 1 ? row_count * part_count : 0, err);
    if (!totals)
        return false;
    if (part_count > 1)
        sum_row_parts<<<count_part_blocks(row_count, width), TASK_THREADS>>>(data, row_count, width,
                                                                             totals);
    accumulate_axis(totals, row_count, part_count, 1);
    scan_parts<<<count_part_blocks(row_count, width), TASK_THREADS>>>(data, row_count, width,
                                                                      totals, table);
    accumulate_axis(table, planes->count * size[0], size[1], width);
    accumulate_axis(table, planes->count, size[0], size[1] * width);
    return cuda_check_launch(err);
}

enum { OVERLAP_LAGS = 16 * WARP }; // lags per warp

// A warp owns OVERLAP_LAGS consecutive lags of one row of `surfaces.out`, which is (planes, z, y,
// x) and is normalized in place. A lane owns every WARP-th of those lags, and the warps of a block
// are independent.
template <typename T>
__global__ void divide_overlap_parts(const __grid_constant__ Surfaces surfaces,
                                     const __grid_constant__ Overlaps overlaps,
                                     unsigned long long *inexact_count) {
    const Pairs *pairs = &surfaces.pairs;
    const int64_t part_count = ceil_div(pairs->out[AXIS_LAST], OVERLAP_LAGS),
                  row = get_warp_task() / part_count;
    if (row >= pairs->plane_count * pairs->out[0] * pairs->out[1])
        return;
    const OverlapRow sums = prepare_overlap_row(&surfaces, &overlaps, row);
    const int64_t first = (get_warp_task() - row * part_count) * OVERLAP_LAGS;
    const int64_t end = min64(pairs->out[AXIS_LAST], first + OVERLAP_LAGS);
    unsigned count = 0;
    for (int64_t x = first + get_lane_index(); x < end; x += WARP)
        count += divide_overlap(pairs, &overlaps, &sums, x, (T *)surfaces.out);
    if (count)
        atomicAdd(inexact_count, count);
}

template <typename T>
static bool divide_overlaps(const Surfaces *surfaces, const Overlaps *overlaps,
                            int64_t *inexact_count, XcorrWorkspace *work, Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    const int64_t task_count = pairs->plane_count * pairs->out[0] * pairs->out[1] *
                               ceil_div(pairs->out[AXIS_LAST], OVERLAP_LAGS);
    unsigned long long *count = reserve_scratch<unsigned long long>(work, 1, err);
    if (!count || !cuda_check(cudaMemsetAsync(count, 0, sizeof *count), err))
        return false;
    divide_overlap_parts<T><<<count_launch_blocks(task_count, TASK_WARPS), TASK_THREADS>>>(
        *surfaces, *overlaps, count);
    return cuda_check_launch(err) && gpu_read(inexact_count, count, sizeof *count, err);
}
