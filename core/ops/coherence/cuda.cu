// CUDA kernels that smooth the products over time and then over rows.
#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/coherence/kernels.h"
}

enum { THREAD_COUNT = 128, THREAD_POINTS = 4, CHUNK_POINTS = THREAD_COUNT * THREAD_POINTS };
static_assert(2 * MAX_GAUSSIAN_RADIUS + THREAD_POINTS <= THREAD_COUNT, "a thread loads each tap");

template <typename T>
using Products = Pack<T, PRODUCT_COUNT>;

template <typename T>
__device__ inline void add_scaled(Products<T> &sum, const Products<T> &addend, T weight) {
#pragma unroll
    for (int part = 0; part < PRODUCT_COUNT; part++)
        sum.of[part] += addend.of[part] * weight;
}

// Adds tap k times point k + e to `sums[e]`, for `group_count` groups of THREAD_POINTS taps.
// `points` has one padding element after every THREAD_POINTS points.
template <typename T>
__device__ inline void convolve_window(Products<T> (&sums)[THREAD_POINTS],
                                       const Pack<float, THREAD_POINTS> *taps, int group_count,
                                       const Products<T> *points) {
    Pack<float, THREAD_POINTS> previous_taps = {};
#pragma unroll 2
    for (int group = 0; group < group_count; group++, points += THREAD_POINTS + 1) {
        const Pack<float, THREAD_POINTS> current_taps = taps[group];
#pragma unroll
        for (int k = 0; k < THREAD_POINTS; k++) {
            const Products<T> value = points[k];
#pragma unroll
            for (int e = 0; e < THREAD_POINTS; e++)
                add_scaled(sums[e], value,
                           (T)(k < e ? previous_taps.of[(k - e + THREAD_POINTS) % THREAD_POINTS]
                                     : current_taps.of[(k - e + THREAD_POINTS) % THREAD_POINTS]));
        }
        previous_taps = current_taps;
    }
}

// Returns the products of the coefficients at `node`, or zeros if it is outside [0, `last`].
template <typename T>
__device__ inline Products<T> load_node_products(const TimeSmoothing &job, int64_t start,
                                                 int64_t node, int64_t last) {
    if (node < 0 || node > last)
        return {};
    const int64_t offset = start + (node - job.first_node) * job.stride;
    const Complex<T> a = load_read_only((const Complex<T> *)job.a + offset),
                     b = load_read_only((const Complex<T> *)job.b + offset);
    return {a.re * a.re + a.im * a.im, b.re * b.re + b.im * b.im, a.re * b.re + a.im * b.im,
            a.im * b.re - a.re * b.im};
}

// The support of the spline, in cells before and after a point.
enum { CELLS_BEFORE = 2, CELLS_AFTER = 1 };

// Consecutive lanes own consecutive points. Each lane loads the NODE_COUNT nodes of its cell and
// shuffles their contributions to its neighbors, so the sums of the outer lanes are incomplete.
template <typename T, int NODE_COUNT>
__device__ inline Products<T> spread_nodes(const TimeSmoothing &job, int64_t start, int64_t point,
                                           bool is_needed) {
    const int shift = get_node_shift(job.level.shift);
    const int64_t last = is_needed ? (job.sample_count - 1) >> shift : -1,
                  first = point * NODE_COUNT;
    Products<T> nodes[NODE_COUNT], sum = {};
#pragma unroll
    for (int k = 0; k < NODE_COUNT; k++)
        nodes[k] = load_node_products<T>(job, start, first + k, last);
    if (NODE_COUNT == 1)
        return nodes[0];
    if (first == 0 || first + NODE_COUNT >= last)
#pragma unroll
        for (int k = 0; k < NODE_COUNT; k++)
            add_scaled(nodes[k], Products<T>(nodes[k]),
                       (T)get_node_weight(first + k, job.sample_count, shift) - 1);
#pragma unroll
    for (int cell_count = -CELLS_BEFORE; cell_count <= CELLS_AFTER; cell_count++) {
        Products<T> contribution = {};
#pragma unroll
        for (int k = 0; k < NODE_COUNT; k++)
            add_scaled(contribution, nodes[k],
                       (T)evaluate_cubic_spline(cell_count + (float)k / NODE_COUNT) / NODE_COUNT);
        add_scaled(sum,
                   cell_count ? shuffle_from_lane(contribution, threadIdx.x + cell_count)
                              : contribution,
                   (T)1);
    }
    return sum;
}

// Smooths over time. A block owns CHUNK_POINTS points of one row's grid, each warp stages a run of
// them, and a thread computes THREAD_POINTS consecutive outputs from one run of loads.
// Layout: `level.smoothed` is (planes, rows, points, PRODUCT_COUNT). Shared memory holds the chunk
// and its halo, with every fifth element as padding against bank conflicts. Bound by shared memory
// and arithmetic.
template <typename T, int NODE_COUNT>
static __global__ void __launch_bounds__(THREAD_COUNT)
    smooth_time_chunk(const __grid_constant__ TimeSmoothing job) {
    __shared__ Products<T>
        points[(CHUNK_POINTS + 2 * MAX_GAUSSIAN_RADIUS) / THREAD_POINTS * (THREAD_POINTS + 1)];
    __shared__ Pack<float, THREAD_POINTS> taps[THREAD_COUNT / THREAD_POINTS];
    const auto get_point = [&](int i) -> Products<T> & { return points[i + i / THREAD_POINTS]; };
    const CoherenceLevel &level = job.level;
    const unsigned chunk_count = (unsigned)ceil_div(level.point_count, CHUNK_POINTS),
                   line = blockIdx.x / chunk_count;
    const int64_t first = (int64_t)(blockIdx.x % chunk_count) * CHUNK_POINTS;
    const int t = threadIdx.x, row = (int)(line % level.row_count),
              radius = job.radii[level.first_row + row];
    const int count = (int)min64(CHUNK_POINTS, level.point_count - first);
    const int group_count = (int)ceil_div(2 * radius + THREAD_POINTS, THREAD_POINTS);
    ((float *)taps)[t] = t <= 2 * radius
                             ? job.gaussians[(level.first_row + row) * GAUSSIAN_TAP_COUNT +
                                             MAX_GAUSSIAN_RADIUS - radius + t]
                             : 0;
    const int64_t start = line / level.row_count * job.plane_pitch + row * job.pitch;
    constexpr int BEFORE = NODE_COUNT > 1 ? CELLS_BEFORE : 0,
                  AFTER = NODE_COUNT > 1 ? CELLS_AFTER : 0, VALID_LANES = WARP - BEFORE - AFTER;
    const int needed_count = count + 2 * radius,
              load_count = (int)round_up(count, THREAD_POINTS) + (group_count - 1) * THREAD_POINTS,
              lane_offset = t % WARP - BEFORE;
#pragma unroll(NODE_COUNT > 1 ? 1 : 5)
    for (int i = t / WARP * VALID_LANES; i < load_count; i += THREAD_COUNT / WARP * VALID_LANES) {
        const Products<T> point = spread_nodes<T, NODE_COUNT>(
            job, start, level.first_point + first - radius + i + lane_offset,
            i + lane_offset < needed_count + AFTER);
        if (lane_offset >= 0 && lane_offset < VALID_LANES && i + lane_offset < load_count)
            get_point(i + lane_offset) = i + lane_offset < needed_count ? point : Products<T>{};
    }
    __syncthreads();
    Products<T> sums[THREAD_POINTS] = {};
    if (t * THREAD_POINTS < count)
        convolve_window(sums, taps, group_count, &get_point(t * THREAD_POINTS));
    __syncthreads();
#pragma unroll
    for (int e = 0; e < THREAD_POINTS; e++)
        get_point(t * THREAD_POINTS + e) = sums[e];
    __syncthreads();
    for (int i = t; i < count; i += THREAD_COUNT)
        ((Products<T> *)level.smoothed)[line * level.point_count + first + i] = get_point(i);
}

template <typename T>
static bool smooth_time(const TimeSmoothing *job, Error *err) {
    const CoherenceLevel &level = job->level;
    const auto kernel = level.shift == 0   ? smooth_time_chunk<T, 1>
                        : level.shift == 1 ? smooth_time_chunk<T, 2>
                                           : smooth_time_chunk<T, 4>;
    kernel<<<(unsigned)(job->plane_count * level.row_count) *
                 count_launch_blocks(level.point_count, CHUNK_POINTS),
             THREAD_COUNT>>>(*job);
    return cuda_check_launch(err);
}

__device__ inline float divide_fast(float numerator, float denominator) {
    return __fdividef(numerator, denominator);
}

__device__ inline double divide_fast(double numerator, double denominator) {
    return numerator / denominator;
}

template <typename T>
__device__ inline Products<T> load_products(const Products<T> *from) {
    using Word = std::conditional_t<sizeof(T) == sizeof(float), float4, double2>;
    Products<T> products;
#pragma unroll
    for (int i = 0; i < sizeof products / sizeof(Word); i++)
        ((Word *)&products)[i] = __ldg((const Word *)from + i);
    return products;
}

template <typename T, bool IS_PHASE>
__device__ inline T compute_result(const RowSmoothing &job, const Products<T> &sum) {
    const T *products = sum.of;
    if (!(products[0] > (T)job.power_floor && products[1] > (T)job.power_floor))
        return 0;
    return IS_PHASE ? atan2(products[3], products[2])
                    : fmin(divide_fast(products[2] * products[2] + products[3] * products[3],
                                       products[0] * products[1]),
                           (T)1);
}

// Prefetch distance in rows. A much larger one would exceed L1.
enum { PREFETCH_DISTANCE = 4 };

// Prefetches the first rows of `level`. The lanes together cover the four points of the spline.
template <typename T>
__device__ inline void prefetch_level(const CoherenceLevel &level, int64_t plane, int64_t sample,
                                      int end) {
    const Products<T> *grid = (const Products<T> *)level.smoothed +
                              plane * level.row_count * level.point_count +
                              (sample >> level.shift) - level.first_point +
                              (level.shift ? (int)(threadIdx.x % 4) - 1 : 0);
    for (int row = 0; row < min(PREFETCH_DISTANCE, min(level.row_count, end - level.first_row));
         row++)
        prefetch_to_l1(grid + row * level.point_count);
}

// Smooths over rows. A thread owns one column of a plane, or two in the same cell that share their
// loads; a block owns THREAD_COUNT consecutive such items. Each interpolated row is added to a
// sliding window of row sums in registers.
// Layout: reads each level's (planes, rows, points, PRODUCT_COUNT) grid and writes `strip.out` as
// (planes, rows, pitch), without shared memory. Bound by instruction issue.
template <typename T, int RADIUS, int THREAD_COLUMNS, bool IS_PHASE>
static __global__ void __launch_bounds__(THREAD_COUNT)
    smooth_column(const __grid_constant__ RowSmoothing job) {
    const Strip &strip = job.strip;
    const int64_t item = ((int64_t)blockIdx.x * THREAD_COUNT + threadIdx.x) * THREAD_COLUMNS,
                  plane = item / strip.column_count;
    if (plane >= strip.plane_count)
        return;
    const int64_t column = item % strip.column_count,
                  sample = (strip.first_column + column) * job.step;
    T *out = (T *)strip.out + plane * strip.row_count * strip.pitch + column;
    T taps[RADIUS + 1];
#pragma unroll
    for (int k = 0; k <= RADIUS; k++)
        taps[k] = k <= job.radius ? job.weights[job.radius + k] : 0;
    Products<T> sums[THREAD_COLUMNS][2 * RADIUS + 2] = {};
    const int first = (int)strip.first_row + RADIUS, end = first + (int)strip.row_count;
    int row = max(0, first - 2 * RADIUS);
    const auto accumulate_row = [&](const Products<T> *values) {
        Pack<T, THREAD_COLUMNS> results;
#pragma unroll
        for (int c = 0; c < THREAD_COLUMNS; c++) {
#pragma unroll
            for (int k = 0; k <= 2 * RADIUS; k++)
                add_scaled(sums[c][k] = sums[c][k + 1], values[c],
                           taps[k < RADIUS ? RADIUS - k : k - RADIUS]);
            results.of[c] = compute_result<T, IS_PHASE>(job, sums[c][0]);
        }
        if (row++ >= first)
            *(Pack<T, THREAD_COLUMNS> *)out = results, out += strip.pitch;
    };
    if (row == 0)
        prefetch_level<T>(job.levels[0], plane, sample, end);
    for (const CoherenceLevel *level = job.levels; row < min(end, job.row_count); level++) {
        const int stop = min(end, level->first_row + level->row_count);
        if (row >= stop)
            continue;
        if (stop < min(end, job.row_count))
            prefetch_level<T>(level[1], plane, sample, end);
        const int64_t cell = sample >> level->shift, point_count = level->point_count;
        const Products<T> *grid =
            (const Products<T> *)level->smoothed +
            (plane * level->row_count + row - level->first_row) * point_count + cell -
            level->first_point;
        for (; level->shift == 0 && row < stop; grid += point_count) {
            if (row + PREFETCH_DISTANCE < stop)
                prefetch_to_l1(grid + PREFETCH_DISTANCE * point_count);
            Products<T> values[THREAD_COLUMNS];
#pragma unroll
            for (int c = 0; c < THREAD_COLUMNS; c++)
                values[c] = load_products(grid + c);
            accumulate_row(values);
        }
        const float width = ldexpf(1, -level->shift),
                    fraction = (float)(sample - (cell << level->shift)) * width;
        T weights[THREAD_COLUMNS][4];
#pragma unroll
        for (int i = 0; i < 4 * THREAD_COLUMNS; i++)
            weights[i / 4][i % 4] = evaluate_cubic_spline(fraction + i / 4 * width + (1 - i % 4));
        for (; row < stop; grid += point_count) {
            if (row + PREFETCH_DISTANCE - 1 < stop)
                prefetch_to_l1(grid + (PREFETCH_DISTANCE - 1) * point_count +
                               (int)(threadIdx.x % 4) - 1);
            Products<T> values[THREAD_COLUMNS] = {};
#pragma unroll
            for (int j = 0; j < 4; j++) {
                const Products<T> point = load_products(grid + j - 1);
#pragma unroll
                for (int c = 0; c < THREAD_COLUMNS; c++)
                    add_scaled(values[c], point, weights[c][j]);
            }
            accumulate_row(values);
        }
    }
    for (const Products<T> zeros[THREAD_COLUMNS] = {}; row < end;)
        accumulate_row(zeros);
}

template <typename T, int RADIUS, int THREAD_COLUMNS>
static bool launch_columns(const RowSmoothing *job, Error *err) {
    const auto kernel = job->outputs_phase ? smooth_column<T, RADIUS, THREAD_COLUMNS, true>
                                           : smooth_column<T, RADIUS, THREAD_COLUMNS, false>;
    kernel<<<count_launch_blocks(job->strip.plane_count * job->strip.column_count,
                                 THREAD_COUNT * THREAD_COLUMNS),
             THREAD_COUNT>>>(*job);
    return cuda_check_launch(err);
}

template <typename T>
static bool smooth_rows(const RowSmoothing *job, Error *err) {
    const Strip &strip = job->strip;
    const bool uses_pairs =
        job->step == 1 && (strip.first_column | strip.column_count | strip.pitch |
                           (int64_t)((uintptr_t)strip.out / sizeof(T))) %
                                  2 ==
                              0;
    return (job->radius > 10  ? launch_columns<T, MAX_ROW_RADIUS, 1>
            : job->radius > 4 ? launch_columns<T, 10, 1>
            : !uses_pairs     ? launch_columns<T, 4, 1>
            : job->radius > 3 ? launch_columns<T, 4, 2>
                              : launch_columns<T, 3, 2>)(job, err);
}

const CoherenceKernels *coherence_get_cuda_kernels(Precision precision) {
    static const CoherenceKernels kernels[] = {{smooth_time<float>, smooth_rows<float>},
                                               {smooth_time<double>, smooth_rows<double>}};
    return &kernels[precision];
}
