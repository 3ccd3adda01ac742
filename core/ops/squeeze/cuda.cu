// The CUDA synchrosqueezing kernel.
#include "core/ops/cwt/cuda_spline.cuh"

extern "C" {
#include "core/ops/squeeze/kernels.h"
}

enum { WARP_COUNT = 4, RUN_ROWS = 5, MAX_SUM_BYTES = 64 << 10 };

// Up to RUN_ROWS rows of one level. Level -1 holds the rows stored at full resolution.
struct RowRun {
    int level, first, end;
};

__device__ inline RowRun get_next_run(const SqueezeJob &job, RowRun run) {
    const auto get_level_end = [&](int level) {
        return level + 1 < job.coarse.level_count ? job.coarse.levels[level + 1].first_row
                                                  : (int)job.row_count;
    };
    run.level += run.end == get_level_end(run.level);
    return {run.level, run.end, min(run.end + RUN_ROWS, get_level_end(run.level))};
}

// A short run repeats its last row.
template <typename T>
__device__ inline void read_run(const SqueezeJob &job, const GpuSpline<T> &spline, RowRun run,
                                int64_t plane, int64_t column, Complex<T> (&values)[2][RUN_ROWS]) {
    const Complex<T> *const transforms[] = {(const Complex<T> *)job.unweighted,
                                            (const Complex<T> *)job.weighted};
    const int last = run.end - run.first - 1;
    if (run.level < 0) {
        const int64_t offset =
            (plane * job.row_count + run.first) * job.strip.column_count + column;
#pragma unroll
        for (int i = 0; i < 2 * RUN_ROWS; i++)
            values[i % 2][i / 2] = load_read_only(transforms[i % 2] + offset +
                                                  min(i / 2, last) * job.strip.column_count);
        return;
    }
    const CwtCoarseLevel &grid = job.coarse.levels[run.level];
    double t;
    const int64_t offset = grid.start + (run.first - grid.first_row) * grid.pitch +
                           track_locate(&grid.track, job.strip.first_column + column, &t);
    const Complex<T> factors = load_read_only((const Complex<T> *)job.coarse.scale_and_sign);
#pragma unroll
    for (int i = 0; i < 2 * RUN_ROWS; i++)
        prefetch_to_l1(transforms[i % 2] + offset + min(i / 2, last) * grid.pitch +
                       threadIdx.x % TAP_COUNT<T>);
    T weights[TAP_COUNT<T>];
    spline_compute_weights(spline, (T)t, weights);
#pragma unroll
    for (int i = 0; i < 2 * RUN_ROWS; i++) {
        const Complex<T> *taps = transforms[i % 2] + offset + min(i / 2, last) * grid.pitch;
        Complex<T> sum = {};
#pragma unroll
        for (int j = 0; j < TAP_COUNT<T>; j++)
            sum = sum + load_read_only(taps + j) * weights[j];
        values[i % 2][i / 2] = restore_scale(sum, factors);
    }
}

__device__ inline float compute_log2_ratio(float numerator, float denominator) {
    return __log2f(__fdividef(numerator, denominator));
}

__device__ inline double compute_log2_ratio(double numerator, double denominator) {
    return log2(numerator / denominator);
}

template <typename T>
__device__ inline int find_target_row(const SqueezeJob &job, int row, Complex<T> a, Complex<T> b) {
    const T square = a.re * a.re + a.im * a.im;
    const T position =
        row - (T)job.voices * compute_log2_ratio(fabs(a.re * b.re + a.im * b.im), square);
    return square > (T)(SQUEEZE_FLOOR * SQUEEZE_FLOOR)
               ? (int)(fmin(fmax(position, (T)0), (T)((int)job.row_count - 1)) + (T)0.5)
               : row;
}

// A block owns WARP columns of all rows, and a lane owns one column. Each warp takes a run of rows
// of one level, interpolates both transforms and finds the target rows. The warps accumulate in a
// fixed order, so the result is deterministic.
// Layout: with USES_SHARED_MEMORY the sums are (rows, WARP) in shared memory; otherwise they
// accumulate directly in `strip.out`, (planes, rows, pitch).
template <typename T, bool USES_SHARED_MEMORY>
static __global__ void __launch_bounds__(WARP_COUNT *WARP, 5)
    squeeze_columns(const __grid_constant__ SqueezeJob job,
                    const __grid_constant__ GpuSpline<T> spline) {
    extern __shared__ double2 memory[];
    const Strip &strip = job.strip;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const unsigned chunk_count = (unsigned)ceil_div(strip.column_count, WARP),
                   plane = blockIdx.x / chunk_count;
    const int64_t column = (int64_t)(blockIdx.x % chunk_count) * WARP + lane;
    const int stored_row_count = column < strip.column_count ? (int)strip.row_count : 0;
    Complex<T> *out = (Complex<T> *)strip.out + plane * strip.row_count * strip.pitch + column;
    const auto get_sum = [&](int row) -> Complex<T> & {
        return USES_SHARED_MEMORY ? ((Complex<T> *)memory)[row * WARP + lane]
                                  : out[row * strip.pitch];
    };
    for (int row = warp; row < stored_row_count; row += WARP_COUNT)
        get_sum(row) = {};
    const T scale = (T)job.scales[strip.plane + plane];
    for (RowRun run = {-1, 0, 0}; run.end < job.row_count;) {
        RowRun warp_run = {};
#pragma unroll
        for (int active_warp = 0; active_warp < WARP_COUNT; active_warp++)
            run = get_next_run(job, run), warp_run = active_warp == warp ? run : warp_run;
        Complex<T> values[2][RUN_ROWS] = {};
        if (warp_run.first < warp_run.end)
            read_run(job, spline, warp_run, plane, min64(column, strip.column_count - 1), values);
        int targets[RUN_ROWS];
#pragma unroll
        for (int i = 0; i < RUN_ROWS; i++)
            targets[i] = warp_run.first + i < warp_run.end
                             ? find_target_row(job, warp_run.first + i, values[0][i] * scale,
                                               values[1][i] * scale) -
                                   (int)strip.first_row
                             : -1;
#pragma unroll
        for (int active_warp = 0; active_warp < WARP_COUNT; active_warp++) {
            __syncthreads();
#pragma unroll
            for (int i = 0; active_warp == warp && i < RUN_ROWS; i++)
                if ((unsigned)targets[i] < (unsigned)stored_row_count)
                    get_sum(targets[i]) = get_sum(targets[i]) + values[0][i] * (T)job.gain;
        }
    }
    __syncthreads();
#pragma unroll 4
    for (int row = warp; USES_SHARED_MEMORY && row < stored_row_count; row += WARP_COUNT)
        store_streaming(out + row * strip.pitch, get_sum(row));
}

template <typename T>
static bool run_job(const SqueezeJob *job, Error *err) {
    const unsigned block_count =
        count_launch_blocks(job->strip.column_count, WARP) * (unsigned)job->strip.plane_count;
    const int64_t bytes = job->strip.row_count * WARP * sizeof(Complex<T>);
    const Spline spline = spline_make(TAP_COUNT<T>);
    if (bytes <= MAX_SUM_BYTES) {
        allow_shared_memory(squeeze_columns<T, true>, MAX_SUM_BYTES);
        squeeze_columns<T, true>
            <<<block_count, WARP_COUNT * WARP, bytes>>>(*job, make_gpu_spline<T>(&spline));
    } else {
        squeeze_columns<T, false>
            <<<block_count, WARP_COUNT * WARP>>>(*job, make_gpu_spline<T>(&spline));
    }
    return cuda_check_launch(err);
}

const SqueezeKernels *squeeze_get_cuda_kernels(Precision precision) {
    static const SqueezeKernels kernels[] = {{run_job<float>}, {run_job<double>}};
    return &kernels[precision];
}
