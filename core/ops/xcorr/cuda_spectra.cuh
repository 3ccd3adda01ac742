// Cross-spectra on the GPU, with cuFFT, in batches of several steps of several planes. Every
// transform is an inverse FFT, so the summed spectrum and the result are conjugated.
#pragma once

#include "core/fft/cuda.cuh"
#include "core/ops/xcorr/cuda.cuh"

enum { BATCH_BYTES = 32 << 20, COPY_CHUNK_SIZE = 8 * WARP };

struct Transforms {
    GpuFft operands, sums;
};

static void release_transforms(XcorrWorkspace *work) {
    gpu_fft_release(&((Transforms *)work->transforms)->operands);
    gpu_fft_release(&((Transforms *)work->transforms)->sums);
    memory_free(work->transforms);
    work->transforms = nullptr;
}

template <typename T>
struct SpectraJob {
    Surfaces surfaces;
    Sections sections;
    int64_t first_plane, plane_count, first_step,
        step_count;     // of this batch; steps beyond the last are zeros
    Complex<T> *blocks; // (2, planes, steps, block): A's, then B's
    Complex<T> *sums;   // (planes, block)
};

// Fills `job.blocks`, which is complex (2, planes, steps, rows, width), from the row-major A and B.
// A warp owns COPY_CHUNK_SIZE consecutive points of one row of one FFT block, and a lane every
// WARP-th of them. The warps of a thread block are independent.
template <typename T>
__global__ void gather_blocks(const __grid_constant__ SpectraJob<T> job) {
    const Pairs *pairs = &job.surfaces.pairs;
    const int64_t width = job.sections.block[AXIS_LAST],
                  chunk_count = ceil_div(width, COPY_CHUNK_SIZE),
                  row_count = job.sections.block[0] * job.sections.block[1];
    const int64_t line = get_warp_task() / chunk_count, block = line / row_count,
                  first =
                      (get_warp_task() - line * chunk_count) * COPY_CHUNK_SIZE + get_lane_index();
    if (block >= 2 * job.plane_count * job.step_count)
        return;
    const bool is_b = block >= job.plane_count * job.step_count;
    const int operand_block = (int)(block - is_b * job.plane_count * job.step_count);
    const int64_t plane = min64(job.first_plane + operand_block / (int)job.step_count,
                                pairs->plane_count - 1),
                  step = job.first_step + operand_block % (int)job.step_count;
    const T *data = is_b ? (const T *)job.surfaces.b + get_b_plane(pairs, plane) *
                                                           xcorr_count_elements(pairs->b) *
                                                           pairs->component_count
                         : (const T *)job.surfaces.a + get_a_plane(pairs, plane) *
                                                           xcorr_count_elements(pairs->a) *
                                                           pairs->component_count;
    // Even lanes do the divisions for the real part, and odd lanes for the imaginary part.
    const RowSpan lane_span = get_section_row(
        pairs, &job.sections, is_b, pairs->component_count > 1 ? step : 2 * step + threadIdx.x % 2,
        line - block * row_count);
    T values[2][COPY_CHUNK_SIZE / WARP];
#pragma unroll
    for (int part = 0; part < 2; part++) {
        const RowSpan span = {__shfl_sync(FULL_WARP, lane_span.start, part),
                              __shfl_sync(FULL_WARP, lane_span.first, part),
                              __shfl_sync(FULL_WARP, lane_span.end, part)};
        const T *src = data + (span.start + first) * pairs->component_count +
                       part * (pairs->component_count - 1);
#pragma unroll
        for (int j = 0; j < COPY_CHUNK_SIZE / WARP; j++) {
            const int64_t x = first + j * WARP;
            values[part][j] =
                x >= span.first && x < span.end ? src[j * WARP * pairs->component_count] : 0;
        }
    }
#pragma unroll
    for (int j = 0; j < COPY_CHUNK_SIZE / WARP; j++)
        if (first + j * WARP < width)
            job.blocks[line * width + first + j * WARP] = {values[0][j], values[1][j]};
}

template <typename T>
__device__ inline double compute_whitening_gain(Complex<T> bin, const Moments *moments) {
    const double power = (double)bin.re * bin.re + (double)bin.im * bin.im;
    return power > EMPTY_BIN * moments->energy ? rsqrt(power) : 0;
}

// A thread block owns TASK_THREADS consecutive points of plane blockIdx.y. A thread owns one point,
// and sums its products over the steps of `job.blocks`, (2, planes, steps, points), into
// `job.sums`, (planes, points).
template <typename T>
__global__ void add_products(const __grid_constant__ SpectraJob<T> job) {
    const int64_t point_count = xcorr_count_elements(job.sections.block),
                  point = (int64_t)blockIdx.x * TASK_THREADS + threadIdx.x;
    if (point >= point_count)
        return;
    const Complex<T> *a = job.blocks + blockIdx.y * job.step_count * point_count + point,
                     *b = a + job.plane_count * job.step_count * point_count;
    Complex<T> *sum = job.sums + blockIdx.y * point_count + point;
    double re = job.first_step ? sum->re : 0, im = job.first_step ? sum->im : 0;
#pragma unroll 8
    for (int step = 0; step < job.step_count; step++) {
        const Complex<T> x = load_read_only(a + step * point_count),
                         y = load_read_only(b + step * point_count);
        re += x.re * y.re + x.im * y.im, im += x.re * y.im - x.im * y.re;
    }
    if (job.sections.whitens) {
        const Pairs *pairs = &job.surfaces.pairs;
        const int64_t plane = min64(job.first_plane + blockIdx.y, pairs->plane_count - 1);
        const double gain =
            compute_whitening_gain(*a, job.surfaces.a_moments + get_a_plane(pairs, plane)) *
            compute_whitening_gain(*b, job.surfaces.b_moments + get_b_plane(pairs, plane));
        const bool is_band_limited = job.sections.fmin > 0 || job.sections.fmax > 0;
        const double weight = !is_band_limited || bin_is_in_band(&job.sections, point) ? gain : 0;
        re *= weight, im *= weight;
    }
    *sum = {(T)re, (T)im};
}

// A thread block owns TASK_THREADS consecutive outputs of the batch's plane blockIdx.y, and a
// thread one output. It reads `job.sums`, (planes, points), and writes `job.surfaces.out`, (planes,
// z, y, x).
template <typename T>
__global__ void scatter_sums(const __grid_constant__ SpectraJob<T> job) {
    const Pairs *pairs = &job.surfaces.pairs;
    const int64_t size = xcorr_count_elements(pairs->out), plane = job.first_plane + blockIdx.y,
                  index = (int64_t)blockIdx.x * TASK_THREADS + threadIdx.x;
    if (index >= size || plane >= pairs->plane_count)
        return;
    const int64_t row = index / pairs->out[2], z = row / pairs->out[1];
    const int64_t output_index[AXES] = {z, row - z * pairs->out[1], index - row * pairs->out[2]};
    int64_t point = blockIdx.y;
#pragma unroll
    for (int axis = 0; axis < AXES; axis++)
        point = point * job.sections.block[axis] + output_index[axis] + pairs->lag[axis] -
                job.sections.origin[axis];
    const Complex<T> value = job.sums[point] * (T)(1.0 / xcorr_count_elements(job.sections.block));
    T *out = (T *)job.surfaces.out + (plane * size + index) * pairs->component_count;
    out[0] = value.re;
    if (pairs->component_count > 1)
        out[1] = -value.im;
}

template <typename T>
static bool transform_blocks(GpuFft *fft, const Sections *sections, int64_t batch_size,
                             Complex<T> *blocks, Error *err) {
    FftShape shape = {{}, batch_size, type_precision<T>, 0, false, false};
    for (const int64_t size : sections->block)
        if (size > 1)
            shape.size[shape.rank++] = size;
    return !shape.rank || gpu_fft_run(fft, shape, FFT_INVERSE, blocks, 0, err);
}

// Returns a batch size of at most `capacity`, but at least 1, that divides `count` into nearly
// equal batches.
static int64_t choose_batch_size(int64_t count, int64_t capacity) {
    return ceil_div(count, ceil_div(count, max64(1, min64(capacity, UINT16_MAX))));
}

template <typename T>
static bool sum_spectra(const Surfaces *surfaces, const Sections *sections, XcorrWorkspace *work,
                        Error *err) {
    const Pairs *pairs = &surfaces->pairs;
    const int64_t point_count = xcorr_count_elements(sections->block);
    const int64_t bytes =
        memory_get_limit() ? min64(BATCH_BYTES, memory_get_limit() / 8) : (int64_t)BATCH_BYTES;
    const int64_t capacity = bytes / (2 * point_count * (int64_t)sizeof(Complex<T>));
    const int64_t step_count = choose_batch_size(sections->step_count, capacity),
                  plane_count = choose_batch_size(pairs->plane_count, capacity / step_count);
    if (!work->transforms)
        work->transforms = memory_alloc_zeroed(1, sizeof(Transforms), err);
    Transforms *ffts = (Transforms *)work->transforms;
    Complex<T> *blocks = ffts ? reserve_scratch<Complex<T>>(
                                    work, plane_count * (2 * step_count + 1) * point_count, err)
                              : nullptr;
    if (!blocks)
        return false;
    SpectraJob<T> job = {
        *surfaces, *sections,  0,      plane_count,
        0,         step_count, blocks, blocks + 2 * plane_count * step_count * point_count};
    const int64_t copy_task_count = 2 * plane_count * step_count * sections->block[0] *
                                    sections->block[1] *
                                    ceil_div(sections->block[AXIS_LAST], COPY_CHUNK_SIZE);
    for (; job.first_plane < pairs->plane_count; job.first_plane += plane_count) {
        for (job.first_step = 0; job.first_step < sections->step_count;
             job.first_step += step_count) {
            gather_blocks<<<count_launch_blocks(copy_task_count, TASK_WARPS), TASK_THREADS>>>(job);
            if (!transform_blocks(&ffts->operands, sections, 2 * plane_count * step_count, blocks,
                                  err))
                return false;
            add_products<<<dim3(count_launch_blocks(point_count, TASK_THREADS),
                                (unsigned)plane_count),
                           TASK_THREADS>>>(job);
        }
        if (!transform_blocks(&ffts->sums, sections, plane_count, job.sums, err))
            return false;
        scatter_sums<<<dim3(count_launch_blocks(xcorr_count_elements(pairs->out), TASK_THREADS),
                            (unsigned)plane_count),
                       TASK_THREADS>>>(job);
    }
    return cuda_check_launch(err);
}
