// Filters a level whose blocks exceed shared memory: the steps of filter_rows as separate kernels
// around cuFFT. Each is bound by device memory bandwidth.
#pragma once

#include "core/fft/cuda.cuh"
#include "core/ops/cwt/cuda_rows.cuh"

enum {
    LONG_THREADS = 256,
    LONG_BATCH_POINTS = 1 << 24, // Maximum total points in the rows of one batch.
};

// The FFT plans of one level.
struct LongBlocks {
    GpuFft forward, inverse;
};

struct LongScratch {
    GpuBuffer spectra;  // (blocks, block), and the same for the Nyquist correction
    GpuBuffer products; // (rows of a batch, blocks, block)
};

__device__ inline int64_t get_thread_index() {
    return (int64_t)blockIdx.x * LONG_THREADS + threadIdx.x;
}

// Copies the overlapping input blocks to `blocks`, (sources, blocks, block). A thread owns one
// point; blockIdx.y selects the signal (0) or the Nyquist correction (1).
template <typename T>
__global__ void gather_blocks(const __grid_constant__ RowLaunch<T> launch, int64_t count,
                              Complex<T> *blocks) {
    const RowJob &job = launch.jobs[0];
    const int64_t index = get_thread_index();
    const int64_t block = job.first_point / job.level.hop + index / job.level.block;
    const int64_t point = get_block_origin<T>(job.level, block) + index % job.level.block;
    if (index < count)
        blocks[blockIdx.y * count + index] = blockIdx.y ? interpolate_correction(launch, point)
                                                        : load_level_point(launch, job, point);
}

// Multiplies `spectra`, (sources, blocks, block), by the row gains into `products`, (rows, blocks,
// block). A thread owns one bin of one block; blockIdx.y selects the row.
template <typename T>
__global__ void multiply_blocks(const __grid_constant__ RowLaunch<T> launch, CwtResponse response,
                                int first_row, int64_t count, const Complex<T> *spectra,
                                Complex<T> *products) {
    const CwtLevel &level = launch.jobs[0].level;
    const int64_t index = get_thread_index(), bin = index % level.block;
    const int row = first_row + blockIdx.y;
    if (index >= count)
        return;
    Complex<T> product = {};
    const CwtBand band = launch.bands[min(row, level.first_row + level.row_count - 1)];
    if (bin >= band.first_bin && bin < band.end_bin) {
        product = spectra[index];
        if (row < launch.nyquist_row_count)
            product = product * launch.gains[bin] + spectra[count + index];
        product =
            product * (band.table < 0 ? (T)cwt_compute_gain(&response, &level, band.frequency, bin)
                                      : launch.gains[band.table + bin - band.first_bin]);
    }
    products[blockIdx.y * count + index] = product;
}

// Copies the valid points of `products`, (rows, blocks, block), to the output or to
// `launch.filtered`, (rows, points). A thread owns one point; blockIdx.y selects the row.
template <typename T>
__global__ void scatter_blocks(const __grid_constant__ RowLaunch<T> launch, int first_row,
                               int64_t count, const Complex<T> *products) {
    const RowJob &job = launch.jobs[0];
    const CwtLevel &level = job.level;
    const int64_t point = job.first_point + get_thread_index();
    const int row = first_row + blockIdx.y;
    const bool is_inside = point < job.end_point;
    const int64_t block = point / level.hop - job.first_point / level.hop;
    const int64_t index = block * level.block + level.margin + point % level.hop;
    const Complex<T> value = is_inside ? products[blockIdx.y * count + index] : Complex<T>{};
    if (level.halvings < 0)
        emit_value(launch, row, is_inside ? get_output_column(launch, point) : -1, value);
    else if (is_inside)
        launch.filtered[job.target + (row - level.first_row) * job.points() + get_thread_index()] =
            value;
}

// Filters launch.jobs[0], a subset of the `level_row_count` rows of its level. The batch size is
// constant, so the FFT plans are created once.
template <typename T>
static bool filter_long_blocks(const RowLaunch<T> &launch, const CwtResponse &response,
                               int level_row_count, int64_t batch_bytes, LongBlocks *ffts,
                               LongScratch *scratch, cudaStream_t stream, Error *err) {
    const CwtLevel &level = launch.jobs[0].level;
    const int64_t point_count = launch.jobs[0].points(), end = launch.jobs[0].end_point;
    // The block count does not depend on where the window starts.
    const int64_t block_count = ceil_div(point_count, level.hop) +
                                (point_count < end && !cwt_level_is_single_block(&level));
    const int64_t count = block_count * level.block, size = sizeof(Complex<T>);
    const unsigned source_count = level.halvings < 0 && launch.nyquist_row_count ? 2 : 1;
    const int64_t batch_count =
        ceil_div(level_row_count, max64(1, min64(LONG_BATCH_POINTS, batch_bytes / size) / count));
    const unsigned batch_size = (unsigned)ceil_div(level_row_count, batch_count);
    if (!gpu_reserve(&scratch->spectra, source_count * count * size, err) ||
        !gpu_reserve(&scratch->products, batch_size * count * size, err))
        return false;
    Complex<T> *spectra = (Complex<T> *)scratch->spectra.data;
    Complex<T> *products = (Complex<T> *)scratch->products.data;
    const unsigned unit_count = count_launch_blocks(count, LONG_THREADS);

    gather_blocks<<<dim3(unit_count, source_count), LONG_THREADS, 0, stream>>>(launch, count,
                                                                               spectra);
    if (!gpu_fft_run(&ffts->forward,
                     fft_make_1d_shape(level.block, source_count * block_count, type_precision<T>),
                     FFT_FORWARD, spectra, stream, err))
        return false;
    const int end_row = level.first_row + level.row_count;
    for (int row = level.first_row; row < end_row; row += batch_size) {
        multiply_blocks<<<dim3(unit_count, batch_size), LONG_THREADS, 0, stream>>>(
            launch, response, row, count, spectra, products);
        if (!gpu_fft_run(
                &ffts->inverse,
                fft_make_1d_shape(level.block, batch_size * block_count, type_precision<T>),
                FFT_INVERSE, products, stream, err))
            return false;
        const dim3 scatter_grid(count_launch_blocks(point_count, LONG_THREADS),
                                (unsigned)min64(batch_size, end_row - row));
        scatter_blocks<<<scatter_grid, LONG_THREADS, 0, stream>>>(launch, row, count, products);
    }
    return cuda_check_launch(err);
}
