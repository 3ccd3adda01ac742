// CUDA kernels that compute row values from the grids.
#pragma once

#include "core/fft/cuda_block.cuh"
#include "core/ops/cwt/cuda_grids.cuh"

extern "C" {
#include "core/data/statistics/decimate.h"
}

static_assert((int)CWT_BLOCK == (int)BLOCK_FFT_SIZE, "the usual block is the one that is fused");

// The rows of one level within one launch.
struct RowJob {
    CwtLevel level; // Restricted to the rows of this job.
    Track track;
    int64_t source; // Offset of its grid in `grids`.
    int64_t target; // Offset of its rows, (rows, points), in `filtered`.
    // The stored range of each filtered row. On a grid, index 0 is point -TAP_COUNT / 2.
    int64_t first_point, end_point;
    int64_t first_probe, end_probe; // Range of track points.
    int first_unit;                 // Index of the job's first thread block.
    int group_size;                 // Rows per thread block.

    __host__ __device__ int64_t points() const {
        return end_point - first_point;
    }
};

template <typename T>
struct RowLaunch {
    GpuSignal<T> signal;
    GpuSpline<T> spline;
    const Complex<T> *grids, *twiddles;
    const CwtBand *bands;
    const T *gains;
    Complex<T> *filtered;

    const Complex<T> *nyquist;
    int64_t nyquist_mask;
    Track nyquist_track;
    int nyquist_row_count;

    // `out` is the address of column 0 of row `out_row`. If `width` > 0, it receives the maximum
    // squared magnitude of each pixel.
    void *out;
    int64_t pitch, width, step;
    int out_row;
    CwtValues values;

    int job_count;
    RowJob jobs[CWT_MAX_LEVELS];

    __device__ const RowJob &get_block_job() const {
        int index = 0;
        while (index + 1 < job_count && (int)blockIdx.x >= jobs[index + 1].first_unit)
            index++;
        return jobs[index];
    }
};

// Returns the level's point index at which `block` starts.
template <typename T>
__device__ inline int64_t get_block_origin(const CwtLevel &level, int64_t block) {
    return block * level.hop - level.margin - (level.halvings < 0 ? 0 : TAP_COUNT<T> / 2);
}

template <typename T>
__device__ inline Complex<T> load_level_point(const RowLaunch<T> &launch, const RowJob &job,
                                              int64_t point) {
    return job.level.halvings < 0 ? launch.signal.at(point)
                                  : launch.grids[job.source + (point & (job.level.grid - 1))];
}

template <typename T>
__device__ inline Complex<T> interpolate_correction(const RowLaunch<T> &launch, int64_t sample) {
    double t;
    const int64_t cell =
        track_locate(&launch.nyquist_track, wrap_index(sample, launch.nyquist_track.count), &t);
    T weights[TAP_COUNT<T>];
    spline_compute_weights(launch.spline, (T)t, weights);
    Complex<T> sum = {};
#pragma unroll
    for (int j = 0; j < TAP_COUNT<T>; j++)
        sum = sum +
              launch.nyquist[(cell - TAP_COUNT<T> / 2 + 1 + j) & launch.nyquist_mask] * weights[j];
    return sum * (T)(sample & 1 ? -1 : 1);
}

// Atomic maximum on the bit pattern, which orders like a non-negative float. All lanes of the warp
// must call it; a lane without a value passes nullptr.
template <typename T>
__device__ inline void update_pixel_max(T *pixel, T square) {
    using Bits = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
    if (!__any_sync(FULL_WARP, pixel && square > __ldcg(pixel)))
        return;
    if (__match_any_sync(FULL_WARP, (uintptr_t)pixel) == FULL_WARP) {
        for (int distance = WARP / 2; distance; distance /= 2)
            square = fmax(square, __shfl_xor_sync(FULL_WARP, square, distance));
        pixel = threadIdx.x % WARP ? nullptr : pixel;
    }
    Bits bits;
    memcpy(&bits, &square, sizeof bits);
    if (pixel)
        atomicMax((Bits *)pixel, bits);
}

// Returns the column of `launch.out` for `sample`, or -1 if the sample is skipped.
template <typename T>
__device__ inline int64_t get_output_column(const RowLaunch<T> &launch, int64_t sample) {
    if (launch.width)
        return get_pixel_index(sample, launch.width, launch.signal.sample_count);
    return sample % launch.step ? -1 : sample / launch.step;
}

template <typename T>
__device__ inline T compute_magnitude_or_power(Complex<T> value, T scale, CwtValues values) {
    const T square = value.re * value.re + value.im * value.im;
    return values == VALUES_POWER ? square * scale * scale : sqrt(square) * scale;
}

// Writes `value` in the form `launch.values` at (`row`, `column`); a negative `column` is skipped.
// All lanes of the warp must call it.
template <typename T>
__device__ __noinline__ void emit_value(const RowLaunch<T> &launch, int row, int64_t column,
                                        Complex<T> value) {
    const int64_t index = (row - launch.out_row) * launch.pitch + column;
    T *real = (T *)launch.out + index;
    if (launch.width)
        return update_pixel_max(column < 0 ? nullptr : real,
                                value.re * value.re + value.im * value.im);
    if (column < 0)
        return;
    const Complex<T> factors = *launch.signal.scale_and_sign();
    if (launch.values == VALUES_COMPLEX)
        ((Complex<T> *)launch.out)[index] = restore_scale(value, factors);
    else if (launch.values == VALUES_PHASE)
        *real = atan2(value.im * factors.im, value.re);
    else
        *real = compute_magnitude_or_power(value, factors.re, launch.values);
}

enum FilterTarget {
    TO_GRID,      // filtered rows, for interpolation
    TO_COMPLEX,   // The output: complex values at every sample.
    TO_MAGNITUDE, // The output: magnitudes or powers at every sample.
    TO_ANY,       // Any output, through emit_value.
};

// Overlap-save filtering. A thread block owns one CWT_BLOCK-point block of a level and a group of
// rows; thread t owns points t + 256 j. The spectrum stays in registers, and each row is
// multiplied, inverse transformed and stored, so a value is written to device memory once.
// Layout: dynamic shared memory holds CWT_BLOCK complex points for the FFT. Rows go to `filtered`,
// (rows, points), or to `out`, (rows, pitch). Bound about equally by shared memory and the stores.
template <typename T, FilterTarget TARGET>
__global__ void __launch_bounds__(BLOCK_FFT_THREADS, sizeof(T) == sizeof(float) ? 2 : 1)
    filter_rows(const __grid_constant__ RowLaunch<T> launch) {
    extern __shared__ double2 shared_bytes[];
    Complex<T> *shared = (Complex<T> *)shared_bytes;
    const RowJob &job = launch.get_block_job();
    const CwtLevel &level = job.level;
    const int group_count = (level.row_count + job.group_size - 1) / job.group_size,
              unit = blockIdx.x - job.first_unit;
    const int first_row = level.first_row + unit % group_count * job.group_size;
    const int end_row = min(first_row + job.group_size, level.first_row + level.row_count);
    const int64_t block = job.first_point / level.hop + unit / group_count;
    const int64_t origin = get_block_origin<T>(level, block);
    const int t = threadIdx.x;

    Complex<T> spectrum[16], v[16];
#pragma unroll
    for (int j = 0; j < 16; j++)
        spectrum[j] = swapped(load_level_point(launch, job, origin + t + 256 * j));
    block_fft_inverse(spectrum, shared, launch.twiddles);
    if (TARGET != TO_GRID && first_row < launch.nyquist_row_count) {
#pragma unroll
        for (int j = 0; j < 16; j++)
            v[j] = swapped(interpolate_correction(launch, origin + t + 256 * j));
        block_fft_inverse(v, shared, launch.twiddles);
#pragma unroll
        for (int j = 0; j < 16; j++)
            spectrum[j] = spectrum[j] * launch.gains[t + 256 * j] + v[j];
    }

    // Point t + 256 j of the block is point `start + thread_offset + 256 j` of the row, if it is in
    // the valid range.
    const int64_t start = max64(block * level.hop, job.first_point);
    const int thread_offset = t - (int)(level.margin + start - block * level.hop);
    const unsigned valid_count = (unsigned)(min64((block + 1) * level.hop, job.end_point) - start);
    int64_t first_column = 0;
    int column_offsets[16];
    if (TARGET == TO_ANY) {
        first_column = launch.width ? get_output_column(launch, start) : start / launch.step;
#pragma unroll
        for (int j = 0; j < 16; j++) {
            const bool is_inside = (unsigned)(thread_offset + 256 * j) < valid_count;
            const int64_t column =
                is_inside ? get_output_column(launch, start + thread_offset + 256 * j) : -1;
            column_offsets[j] = column < 0 ? -1 : (int)(column - first_column);
        }
    }
    const Complex<T> factors = *launch.signal.scale_and_sign();

    for (int row = first_row; row < end_row; row++) {
        const CwtBand band = launch.bands[row];
        const int first = t - (int)band.first_bin;
        const unsigned bin_count = (unsigned)(band.end_bin - band.first_bin);
        const T *gains = launch.gains + band.table + first;
#pragma unroll
        for (int j = 0; j < 16; j++)
            v[j] = swapped(spectrum[j]) *
                   ((unsigned)(first + 256 * j) < bin_count ? __ldg(gains + 256 * j) : 0);
        block_fft_inverse(v, shared, launch.twiddles);
        const int64_t index =
            start + thread_offset +
            (TARGET == TO_GRID
                 ? job.target + (row - level.first_row) * job.points() - job.first_point
                 : (row - launch.out_row) * launch.pitch);
        Complex<T> *out = (TARGET == TO_GRID ? launch.filtered : (Complex<T> *)launch.out) + index;
#pragma unroll
        for (int j = 0; j < 16; j++) {
            if (TARGET == TO_ANY)
                emit_value(launch, row,
                           column_offsets[j] < 0 ? -1 : first_column + column_offsets[j], v[j]);
            else if (TARGET == TO_GRID && (unsigned)(thread_offset + 256 * j) < valid_count)
                out[256 * j] = v[j];
            else if (TARGET == TO_MAGNITUDE && (unsigned)(thread_offset + 256 * j) < valid_count)
                ((T *)launch.out)[index + 256 * j] =
                    compute_magnitude_or_power(v[j], factors.re, launch.values);
            else if ((unsigned)(thread_offset + 256 * j) < valid_count)
                store_streaming(out + 256 * j, restore_scale(v[j], factors));
        }
    }
}

enum { INTERPOLATE_THREADS = 256 };
enum ColumnPairing { NO_PAIRS, COMPLEX_PAIRS, MAGNITUDE_PAIRS };

template <typename Value>
__device__ inline void store_pair(Value *out, Value first, Value second, bool has_second) {
    if (has_second && (uintptr_t)out % sizeof(Pack<Value, 2>) == 0)
        return store_streaming((Pack<Value, 2> *)out, {first, second});
    out[0] = first;
    if (has_second)
        out[1] = second;
}

// Interpolates grid rows at the track points. A block owns a tile of points and a group of rows. A
// thread owns one point in all those rows, which share its weights; with PAIRS it owns two adjacent
// columns less than a cell apart, which also share their loads.
// Layout: reads `filtered`, (rows, points), and writes `out`, (rows, pitch), without shared memory.
// Bound by the stores.
template <typename T, ColumnPairing PAIRS>
__global__ void __launch_bounds__(INTERPOLATE_THREADS)
    interpolate_rows(const __grid_constant__ RowLaunch<T> launch) {
    const RowJob &job = launch.get_block_job();
    constexpr int THREAD_POINTS = PAIRS == NO_PAIRS ? 1 : 2,
                  SPAN = TAP_COUNT<T> + THREAD_POINTS - 1;
    const int tile_count =
        (int)ceil_div(job.end_probe - job.first_probe, THREAD_POINTS * INTERPOLATE_THREADS);
    const int unit = blockIdx.x - job.first_unit;
    const int first = unit / tile_count * job.group_size,
              end = min(first + job.group_size, job.level.row_count);
    const int64_t point =
        job.first_probe +
        ((int64_t)(unit % tile_count) * INTERPOLATE_THREADS + threadIdx.x) * THREAD_POINTS;
    const bool is_inside = point < job.end_probe, has_next = point + 1 < job.end_probe;
    if (THREAD_POINTS == 2 && !is_inside)
        return;

    double t;
    const int64_t cell = track_locate(&job.track, is_inside ? point : job.first_probe, &t);
    T weights[SPAN] = {}, next_weights[SPAN] = {};
    spline_compute_weights(launch.spline, (T)t, weights);
    if (THREAD_POINTS == 2) {
        const bool is_next_cell = track_locate(&job.track, point + 1, &t) > cell;
        spline_compute_weights(launch.spline, (T)t, next_weights);
#pragma unroll
        for (int j = SPAN - 1; j >= 0; j--)
            next_weights[j] = !is_next_cell ? next_weights[j] : j ? next_weights[j - 1] : 0;
    }
    const int64_t column = !is_inside     ? -1
                           : launch.width ? get_pixel_index(point, launch.width, job.track.count)
                                          : point;
    const Complex<T> factors = *launch.signal.scale_and_sign();
    const Complex<T> *taps =
        launch.filtered + job.target + first * job.points() + cell + 1 - job.first_point;
#pragma unroll 2
    for (int row = job.level.first_row + first; row < job.level.first_row + end; row++) {
        Complex<T> sum = {}, next_sum = {};
#pragma unroll
        for (int j = 0; j < SPAN; j++) {
            const Complex<T> tap = load_read_only(taps + j);
            sum = sum + tap * weights[j];
            next_sum = next_sum + tap * next_weights[j];
        }
        taps += job.points();
        const int64_t index = (row - launch.out_row) * launch.pitch + point;
        if (PAIRS == COMPLEX_PAIRS)
            store_pair((Complex<T> *)launch.out + index, restore_scale(sum, factors),
                       restore_scale(next_sum, factors), has_next);
        else if (PAIRS == MAGNITUDE_PAIRS)
            store_pair((T *)launch.out + index,
                       compute_magnitude_or_power(sum, factors.re, launch.values),
                       compute_magnitude_or_power(next_sum, factors.re, launch.values), has_next);
        else
            emit_value(launch, row, column, sum);
    }
}
