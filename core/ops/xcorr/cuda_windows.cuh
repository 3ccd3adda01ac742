// The denominator of zncc on the GPU. The column sums over the window's rows are held in double
// precision, and slide down a strip (core/ops/xcorr/strips.h). Their prefix sums along each row
// give a window's sum as one difference.
#pragma once

#include "core/ops/xcorr/cuda.cuh"

enum {
    RUN_LENGTH = 5, // odd, to avoid bank conflicts
    STRIP_ROWS = 32,
    MAX_STRIP_WARPS = 4,
    STRIP_SHARED_BYTES = 40 << 10,
};

struct alignas(16) ColumnSums {
    double sum, squares;
};

__device__ inline ColumnSums operator+(ColumnSums a, ColumnSums b) {
    return {a.sum + b.sum, a.squares + b.squares};
}

struct WindowJob {
    Surfaces surfaces;
    StripGrid strips;
    double tolerance;
    int pitch;          // the span, rounded up to a multiple of blockDim.x * RUN_LENGTH
    ColumnSums *memory; // (strips, 2 * pitch + 1), unless they are in shared memory
    unsigned long long *inexact_count;
};

// Adds row `in` of the window's slices to `columns`. With `removes_row`, also subtracts the row one
// window height above it.
template <typename T>
__device__ inline void slide_columns(const WindowJob &job, const WindowStrip &strip, const T *a,
                                     int64_t in, bool removes_row, ColumnSums *columns) {
    const Pairs *pairs = &job.surfaces.pairs;
    const int first = (int)max64(0, -strip.left),
              end = (int)min64(strip.span, pairs->a[2] - strip.left);
    for (int kz = 0; kz < pairs->b[0]; kz++) {
        const int64_t z = strip.z + pairs->lag[0] + kz, y = in + pairs->lag[1];
        const int64_t entering = get_a_row_start(pairs, z, y),
                      leaving = removes_row ? get_a_row_start(pairs, z, y - pairs->b[1]) : -1;
        const T *added = a + entering + strip.left, *removed = a + leaving + strip.left;
        for (int first_column = threadIdx.x; first_column < job.pitch;
             first_column += RUN_LENGTH * blockDim.x) {
            T entering_values[RUN_LENGTH], leaving_values[RUN_LENGTH];
#pragma unroll
            for (int j = 0; j < RUN_LENGTH; j++) {
                const int x = first_column + j * blockDim.x;
                const bool is_inside = x >= first && x < end;
                entering_values[j] = is_inside && entering >= 0 ? added[x] : 0;
                leaving_values[j] = is_inside && leaving >= 0 ? removed[x] : 0;
            }
#pragma unroll
            for (int j = 0; j < RUN_LENGTH; j++) {
                const double entering_value = entering_values[j], leaving_value = leaving_values[j],
                             change = entering_value - leaving_value;
                ColumnSums *column = columns + first_column + j * blockDim.x;
                *column = *column + ColumnSums{change, change * (entering_value + leaving_value)};
            }
        }
    }
}

// Sets `totals[x]` to the sum of `columns` before x.
__device__ inline void scan_columns(const WindowJob &job, const ColumnSums *columns,
                                    ColumnSums *totals) {
    __shared__ ColumnSums warp_sums[MAX_STRIP_WARPS];
    ColumnSums carry = {};
    for (int first = threadIdx.x * RUN_LENGTH; first < job.pitch;
         first += RUN_LENGTH * blockDim.x) {
        __syncthreads();
        ColumnSums run[RUN_LENGTH];
#pragma unroll
        for (int j = 0; j < RUN_LENGTH; j++)
            run[j] = j ? run[j - 1] + columns[first + j] : columns[first];
        ColumnSums inclusive_sums = run[RUN_LENGTH - 1];
#pragma unroll
        for (int distance = 1; distance < WARP; distance *= 2) {
            const ColumnSums before = {__shfl_up_sync(FULL_WARP, inclusive_sums.sum, distance),
                                       __shfl_up_sync(FULL_WARP, inclusive_sums.squares, distance)};
            inclusive_sums =
                get_lane_index() >= distance ? inclusive_sums + before : inclusive_sums;
        }
        if (get_lane_index() == WARP - 1)
            warp_sums[threadIdx.x / WARP] = inclusive_sums;
        __syncthreads();
        ColumnSums start = {inclusive_sums.sum - run[RUN_LENGTH - 1].sum,
                            inclusive_sums.squares - run[RUN_LENGTH - 1].squares};
#pragma unroll 1
        for (int warp = 0; warp < blockDim.x / WARP; carry = carry + warp_sums[warp++])
            start = warp == threadIdx.x / WARP ? start + carry : start;
#pragma unroll
        for (int j = 0; j < RUN_LENGTH; j++)
            totals[first + j + 1] = start + run[j];
    }
    __syncthreads();
}

// A block owns one strip. A thread owns every blockDim.x-th column while sliding and dividing, and
// RUN_LENGTH adjacent columns during the scan; a warp scans its threads' totals by shuffles. The
// block's buffer is `pitch` column sums followed by `pitch` + 1 prefix sums, in shared memory with
// USES_SHARED, else in `job.memory`. Shared-memory bandwidth is the limit.
template <typename T, bool USES_SHARED>
__global__ void __launch_bounds__(MAX_STRIP_WARPS *WARP, 6)
    divide_strips(const __grid_constant__ WindowJob job) {
    extern __shared__ double2 shared_bytes[];
    const Pairs *pairs = &job.surfaces.pairs;
    const WindowStrip strip = get_strip(pairs, &job.strips, blockIdx.x);
    ColumnSums *columns = USES_SHARED ? (ColumnSums *)shared_bytes
                                      : job.memory + (int64_t)blockIdx.x * (2 * job.pitch + 1),
               *totals = columns + job.pitch;
    for (int x = threadIdx.x; x <= job.pitch; x += blockDim.x)
        columns[x] = {};
    const T *a = (const T *)job.surfaces.a +
                 get_a_plane(pairs, strip.plane) * xcorr_count_elements(pairs->a);
    const WindowScale scale = compute_window_scale(&job.surfaces, strip.plane, job.tolerance);
    const int height = (int)pairs->b[1], width = (int)pairs->b[AXIS_LAST],
              count = (int)strip.column_count;
    T *out = (T *)job.surfaces.out + strip.start;
    unsigned inexact_count = 0;
    for (int row = 1 - height; row < strip.row_count; row++) {
        slide_columns(job, strip, a, strip.y + row + height - 1, row > 0, columns);
        if (row < 0)
            continue;
        scan_columns(job, columns, totals);
        for (int first_column = threadIdx.x; first_column < count;
             first_column += RUN_LENGTH * blockDim.x) {
            T products[RUN_LENGTH];
#pragma unroll
            for (int j = 0; j < RUN_LENGTH; j++)
                products[j] =
                    first_column + j * blockDim.x < count ? out[first_column + j * blockDim.x] : 0;
#pragma unroll
            for (int j = 0; j < RUN_LENGTH; j++)
                if (const int x = first_column + j * blockDim.x; x < count) {
                    const ColumnSums before = totals[x], after = totals[x + width];
                    const T value = (T)compute_zncc(products[j], after.sum - before.sum,
                                                    after.squares - before.squares, &scale);
                    out[x] = value;
                    inexact_count += value != value;
                }
        }
        out += pairs->out[AXIS_LAST];
    }
    if (inexact_count)
        atomicAdd(job.inexact_count, inexact_count);
}

template <typename T>
static bool divide_windows(const Surfaces *surfaces, double tolerance, int64_t *inexact_count,
                           XcorrWorkspace *work, Error *err) {
    const StripGrid strips =
        plan_strips(&surfaces->pairs, STRIP_ROWS, MAX_STRIP_WARPS * WARP * RUN_LENGTH);
    if (max64(strips.span, surfaces->pairs.b[1]) > INT32_MAX / 4)
        return fail(err, "the template is too long for zncc on the GPU; use --device cpu");
    const int thread_count =
        (int)min64(MAX_STRIP_WARPS, ceil_div(strips.span, WARP * RUN_LENGTH)) * WARP;
    const int64_t pitch = round_up(strips.span, thread_count * RUN_LENGTH),
                  sums_per_strip = 2 * pitch + 1;
    const bool uses_shared = sums_per_strip * sizeof(ColumnSums) <= STRIP_SHARED_BYTES;
    ColumnSums *memory = reserve_scratch<ColumnSums>(
        work, 1 + (uses_shared ? 0 : strips.count * sums_per_strip), err);
    if (!memory || !cuda_check(cudaMemsetAsync(memory, 0, sizeof *inexact_count), err))
        return false;
    const WindowJob job = {*surfaces,  strips,     tolerance,
                           (int)pitch, memory + 1, (unsigned long long *)memory};
    if (uses_shared)
        divide_strips<T, true>
            <<<(unsigned)strips.count, thread_count, sums_per_strip * sizeof(ColumnSums)>>>(job);
    else
        divide_strips<T, false><<<(unsigned)strips.count, thread_count>>>(job);
    return cuda_check_launch(err) && gpu_read(inexact_count, memory, sizeof *inexact_count, err);
}

// A warp owns WARP consecutive elements of the flat array `surfaces.out`, and a lane tests one of
// them. The warp recomputes each NaN together, with a lane owning every WARP-th column of the
// window. The warps of a block are independent.
template <typename T>
__global__ void recompute_outputs(const __grid_constant__ Surfaces surfaces, int64_t count) {
    T *out = (T *)surfaces.out;
    const int64_t first = get_warp_task() * WARP, lane_output = first + get_lane_index();
    for (unsigned nan_mask =
             __ballot_sync(FULL_WARP, lane_output < count && isnan(out[lane_output]));
         nan_mask; nan_mask &= nan_mask - 1) {
        const int64_t index = first + __ffs(nan_mask) - 1;
        const ExactSums sums = warp_reduce(
            compute_exact_sums(&surfaces, (const T *)surfaces.a, index, get_lane_index(), WARP),
            [](ExactSums a, ExactSums b) {
                return ExactSums{a.sum + b.sum, a.squares + b.squares, a.product + b.product};
            });
        if (lane_output == index)
            out[index] = (T)compute_exact_zncc(&surfaces, index, sums);
    }
}

template <typename T>
static bool recompute_inexact(const Surfaces *surfaces, Error *err) {
    const int64_t count = surfaces->pairs.plane_count * xcorr_count_elements(surfaces->pairs.out);
    recompute_outputs<T>
        <<<count_launch_blocks(count, TASK_THREADS), TASK_THREADS>>>(*surfaces, count);
    return cuda_check_launch(err);
}
