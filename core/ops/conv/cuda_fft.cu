// Overlap-save on the GPU. 1-D blocks use one fused kernel. Other blocks use cuFFT, in batches that
// mostly stay in L2 between the gather, the transforms, the product and the scatter.
#include "core/fft/cuda.cuh"
#include "core/fft/cuda_block.cuh"

extern "C" {
#include "core/device_memory.h"
#include "core/ops/conv/backend.h"
}

static_assert((int)CONV_FUSED_BLOCK == (int)BLOCK_FFT_SIZE, "the planner knows the fused block");

enum { THREAD_COUNT = 256, CHUNK_SIZE = 16 * WARP, RUN_LENGTH = 4, BATCH_BYTES = 32 << 20 };

template <typename T>
struct FftJob {
    ConvTiling tiling;
    const T *in;
    T *out;
    const Complex<T> *spectra, *twiddles;
    int64_t filter_stride;
    int filter_count;
};

template <typename T>
__device__ __noinline__ T read_outside_line(const ConvBox &box, const T *line, int64_t x) {
    const int64_t index = boundary_map_index(box.boundary, x, box.in[LAST_AXIS]);
    return index < 0 ? 0 : line[index];
}

// Calls `store(j, value)` for the COUNT points `first + j * stride` of `row`. Points from `width`
// on are 0.
template <int COUNT, typename T, typename Store>
__device__ inline void read_points(const FftJob<T> &job, const TileRow &row, int first, int stride,
                                   int64_t width, Store store) {
    const ConvBox &box = job.tiling.box;
    const T *line = job.in + row.in;
    const int64_t x = row.x + box.origin[LAST_AXIS];
    if (row.in >= 0 && x >= 0 && x + width <= box.in[LAST_AXIS]) {
#pragma unroll
        for (int j = 0; j < COUNT; j++)
            store(j, first + j * stride < width ? __ldcg(line + x + first + j * stride) : 0);
        return;
    }
#pragma unroll
    for (int j = 0; j < COUNT; j++) {
        const int64_t column = x + first + j * stride;
        const bool is_inside = (uint64_t)column < (uint64_t)box.in[LAST_AXIS];
        const bool is_zero = row.in < 0 || first + j * stride >= width ||
                             (!is_inside && box.boundary == BOUNDARY_ZERO);
        store(j, is_zero     ? 0
                 : is_inside ? __ldg(line + column)
                             : read_outside_line(box, line, column));
    }
}

// Finds `row` in both tiles of `pair`. Even and odd lanes each do the divisions for one tile.
__device__ inline void find_rows(const ConvTiling *tiling, int64_t pair, int64_t row,
                                 TileRow (&rows)[2]) {
    const TileRow lane_row = conv_get_tile_row(tiling, 2 * pair + threadIdx.x % 2, row);
#pragma unroll
    for (int part = 0; part < 2; part++)
        rows[part] = {__shfl_sync(FULL_WARP, lane_row.in, part),
                      __shfl_sync(FULL_WARP, lane_row.out, part),
                      __shfl_sync(FULL_WARP, lane_row.x, part)};
}

__device__ inline int count_valid_points(const ConvTiling &tiling, const TileRow &row) {
    return row.out < 0 ? 0 : (int)min64(tiling.hop[LAST_AXIS], tiling.box.out[LAST_AXIS] - row.x);
}

// A thread block owns one pair of tiles, packed as one complex FFT block, and applies every filter
// to it, so each sample is read from and written to device memory once. Thread t owns the 16 points
// t + 256 * j in registers, so a warp's accesses are coalesced. Shared memory holds BLOCK_FFT_SIZE
// complex points for the FFT's exchanges, and its bandwidth is the limit. `job.spectra` is
// (filters, BLOCK_FFT_SIZE), and the filters' outputs are `job.filter_stride` elements apart.
template <typename T, bool IS_BANK>
__global__ void __launch_bounds__(BLOCK_FFT_THREADS, sizeof(T) == 8 ? 1
                                                     : IS_BANK      ? 2
                                                                    : 3)
    filter_lines(const __grid_constant__ FftJob<T> job) {
    extern __shared__ double2 shared_bytes[];
    Complex<T> *shared = (Complex<T> *)shared_bytes;
    const int t = threadIdx.x;
    TileRow rows[2];
    find_rows(&job.tiling, (int64_t)blockIdx.x, 0, rows);
    Complex<T> spectrum[16], v[16];
    read_points<16>(job, rows[0], t, 256, BLOCK_FFT_SIZE,
                    [&](int j, T value) { spectrum[j].im = value; });
    read_points<16>(job, rows[1], t, 256, BLOCK_FFT_SIZE,
                    [&](int j, T value) { spectrum[j].re = value; });
    block_fft_inverse(spectrum, shared, job.twiddles);
    for (int filter = 0; filter < (IS_BANK ? job.filter_count : 1); filter++) {
#pragma unroll
        for (int j = 0; j < 16; j++)
            v[j] = swapped(spectrum[j]) *
                   load_read_only(job.spectra + filter * BLOCK_FFT_SIZE + t + 256 * j);
        block_fft_inverse(v, shared, job.twiddles);
#pragma unroll
        for (int part = 0; part < 2; part++) {
            T *out = job.out + filter * job.filter_stride + rows[part].out + rows[part].x + t;
            const int valid_count = count_valid_points(job.tiling, rows[part]) - t;
#pragma unroll
            for (int j = 0; j < 16; j++)
                if (256 * j < valid_count)
                    out[256 * j] = part ? v[j].im : v[j].re;
        }
    }
}

// Gathers tile pairs from `job.in` into `batch` or, with IS_SCATTER, scatters `batch` to `job.out`.
// `batch` is complex (pairs, rows, width), and blockIdx.y selects the pair. A warp owns CHUNK_SIZE
// consecutive points of one row, and a lane every WARP-th of them.
template <typename T, bool IS_SCATTER>
__global__ void __launch_bounds__(THREAD_COUNT)
    copy_blocks(const __grid_constant__ FftJob<T> job, int64_t first_pair, unsigned chunk_count,
                Complex<T> *batch) {
    const ConvTiling &tiling = job.tiling;
    const unsigned width = (unsigned)tiling.block[LAST_AXIS],
                   block_row_count = (unsigned)conv_multiply_sizes(tiling.block, 0, LAST_AXIS);
    const unsigned task = blockIdx.x * (THREAD_COUNT / WARP) + threadIdx.x / WARP,
                   line = task / chunk_count;
    if (line >= block_row_count)
        return;
    const int first = task % chunk_count * CHUNK_SIZE + threadIdx.x % WARP;
    TileRow rows[2];
    find_rows(&tiling, (first_pair + blockIdx.y), line, rows);
    Complex<T> *row_points = batch + ((int64_t)blockIdx.y * block_row_count + line) * width + first,
               v[CHUNK_SIZE / WARP];
    if (!IS_SCATTER) {
        read_points<CHUNK_SIZE / WARP>(job, rows[0], first, WARP, width,
                                       [&](int j, T value) { v[j].re = value; });
        read_points<CHUNK_SIZE / WARP>(job, rows[1], first, WARP, width,
                                       [&](int j, T value) { v[j].im = value; });
#pragma unroll
        for (int j = 0; j < CHUNK_SIZE / WARP; j++)
            if (first + j * WARP < width)
                row_points[j * WARP] = v[j];
        return;
    }
    const int valid_count[2] = {count_valid_points(tiling, rows[0]) - first,
                                count_valid_points(tiling, rows[1]) - first};
#pragma unroll
    for (int j = 0; j < CHUNK_SIZE / WARP; j++)
        v[j] = j * WARP < max(valid_count[0], valid_count[1])
                   ? load_read_only(row_points + j * WARP)
                   : Complex<T>{};
#pragma unroll
    for (int part = 0; part < 2; part++)
#pragma unroll
        for (int j = 0; j < CHUNK_SIZE / WARP; j++)
            if (j * WARP < valid_count[part])
                __stcs(job.out + rows[part].out + rows[part].x + first + j * WARP,
                       part ? v[j].im : v[j].re);
}

// `batch` and `product` are (block_count, point_count), and `spectrum` is (point_count). A thread
// block owns THREAD_COUNT consecutive points of RUN_LENGTH consecutive FFT blocks, selected by
// blockIdx.y. A thread owns one point of each of those blocks.
template <typename T>
__global__ void multiply_batch(const Complex<T> *batch, const Complex<T> *spectrum,
                               int64_t point_count, int64_t block_count, Complex<T> *product) {
    const int64_t point = (int64_t)blockIdx.x * THREAD_COUNT + threadIdx.x;
    if (point >= point_count)
        return;
    const Complex<T> gain = spectrum[point];
    Complex<T> v[RUN_LENGTH];
    const int64_t first = (int64_t)blockIdx.y * RUN_LENGTH;
#pragma unroll
    for (int i = 0; i < RUN_LENGTH; i++)
        v[i] = first + i < block_count ? batch[(first + i) * point_count + point] : Complex<T>{};
#pragma unroll
    for (int i = 0; i < RUN_LENGTH; i++)
        if (first + i < block_count)
            product[(first + i) * point_count + point] = v[i] * gain;
}

struct GpuConv {
    ConvFft base;
    ConvTiling tiling;
    Array spectra;
    void *spectra_data;
    int64_t batch; // pairs of tiles
    GpuBuffer twiddles, blocks, products;
    GpuFft inner, outer; // cuFFT supports three axes; `outer` transforms a fourth
};

// Transforms the `self->batch` blocks of `blocks` in place.
template <typename T>
static bool transform_batch(GpuConv *self, FftDirection direction, Complex<T> *blocks, Error *err) {
    FftShape inner = {}, outer = {};
    int64_t sizes[CONV_AXES];
    int rank = 0;
    for (const int64_t size : self->tiling.block)
        if (size > 1)
            sizes[rank++] = size;
    inner.rank = min(rank, 3);
    memcpy(inner.size, sizes + rank - inner.rank, inner.rank * sizeof *sizes);
    const int64_t point_count = conv_count_elements(self->tiling.block),
                  volume = rank > 3 ? point_count / sizes[0] : point_count;
    inner.batch = self->batch * point_count / volume, inner.precision = type_precision<T>;
    if (rank && !gpu_fft_run(&self->inner, inner, direction, blocks, 0, err))
        return false;
    outer.rank = 1, outer.size[0] = point_count / volume, outer.batch = volume,
    outer.is_interleaved = true, outer.precision = type_precision<T>;
    for (int64_t i = 0; rank > 3 && i < self->batch; i++)
        if (!gpu_fft_run(&self->outer, outer, direction, blocks + i * point_count, 0, err))
            return false;
    return true;
}

template <typename T>
static bool run_batches(GpuConv *self, FftJob<T> job, Error *err) {
    const ConvTiling *tiling = &self->tiling;
    const int64_t point_count = conv_count_elements(tiling->block),
                  pair_count = ceil_div(conv_count_elements(tiling->count), 2);
    const unsigned chunk_count = count_launch_blocks(tiling->block[LAST_AXIS], CHUNK_SIZE);
    const dim3 copy_grid(
        count_launch_blocks(chunk_count * conv_multiply_sizes(tiling->block, 0, LAST_AXIS),
                            THREAD_COUNT / WARP),
        (unsigned)self->batch);
    Complex<T> *blocks = (Complex<T> *)self->blocks.data;
    Complex<T> *products = job.filter_count > 1 ? (Complex<T> *)self->products.data : blocks;
    T *const out = job.out;
    for (int64_t first = 0; first < pair_count; first += self->batch) {
        copy_blocks<T, false><<<copy_grid, THREAD_COUNT>>>(job, first, chunk_count, blocks);
        if (!transform_batch(self, FFT_FORWARD, blocks, err))
            return false;
        for (int filter = 0; filter < job.filter_count; filter++) {
            multiply_batch<<<dim3(count_launch_blocks(point_count, THREAD_COUNT),
                                  count_launch_blocks(self->batch, RUN_LENGTH)),
                             THREAD_COUNT>>>(blocks, job.spectra + filter * point_count,
                                             point_count, self->batch, products);
            if (!transform_batch(self, FFT_INVERSE, products, err))
                return false;
            job.out = out + filter * job.filter_stride;
            copy_blocks<T, true><<<copy_grid, THREAD_COUNT>>>(job, first, chunk_count, products);
        }
    }
    return cuda_check_launch(err);
}

template <typename T>
static bool run_convolution(ConvFft *base, const ConvData *data, Error *err) {
    GpuConv *self = (GpuConv *)base;
    const FftJob<T> job = {self->tiling,
                           (const T *)data->in,
                           (T *)data->out,
                           (Complex<T> *)self->spectra_data,
                           (Complex<T> *)self->twiddles.data,
                           data->filter_stride,
                           (int)self->spectra.shape.size[0]};
    if (!conv_tiling_is_fused(&self->tiling))
        return run_batches(self, job, err);
    const auto kernel = job.filter_count > 1 ? filter_lines<T, true> : filter_lines<T, false>;
    constexpr int BYTES = BLOCK_FFT_SIZE * sizeof(Complex<T>);
    allow_shared_memory(kernel, BYTES);
    kernel<<<count_launch_blocks(conv_count_elements(self->tiling.count), 2), BLOCK_FFT_THREADS,
             BYTES>>>(job);
    return cuda_check_launch(err);
}

static void destroy_convolution(ConvFft *base) {
    GpuConv *self = (GpuConv *)base;
    array_free(&self->spectra);
    gpu_release(&self->twiddles);
    gpu_release(&self->blocks);
    gpu_release(&self->products);
    gpu_fft_release(&self->inner);
    gpu_fft_release(&self->outer);
    memory_free(self);
}

// The kernels are transformed in the batch buffer, so that they use the same cuFFT plan as the
// data.
template <typename T>
static bool prepare_convolution(GpuConv *self, Error *err) {
    self->base = {run_convolution<T>, destroy_convolution};
    const bool is_fused = conv_tiling_is_fused(&self->tiling);
    const int64_t filter_count = self->spectra.shape.size[0],
                  bytes = array_get_byte_count(&self->spectra) / filter_count;
    self->spectra_data =
        array_make_writable_on(&self->spectra, self->spectra.dtype, DEVICE_CUDA, err);
    const int64_t pair_count = ceil_div(conv_count_elements(self->tiling.count), 2);
    const int64_t max_batch_size =
        max64(1, min64(min64(BATCH_BYTES, gpu_get_available_bytes() / 4) / bytes, UINT16_MAX));
    self->batch = is_fused ? 1 : ceil_div(pair_count, ceil_div(pair_count, max_batch_size));
    if (!self->spectra_data || !gpu_reserve(&self->blocks, self->batch * bytes, err) ||
        !cuda_check(cudaMemsetAsync(self->blocks.data, 0, self->batch * bytes), err) ||
        (is_fused ? !block_fft_prepare<T>(&self->twiddles, 0, err)
                  : filter_count > 1 && !gpu_reserve(&self->products, self->batch * bytes, err)))
        return false;
    for (int64_t first = 0; first < filter_count; first += self->batch) {
        char *spectra = (char *)self->spectra_data + first * bytes;
        const int64_t copy_bytes = min64(self->batch, filter_count - first) * bytes;
        if (!cuda_check(
                cudaMemcpyAsync(self->blocks.data, spectra, copy_bytes, cudaMemcpyDeviceToDevice),
                err) ||
            !transform_batch(self, FFT_FORWARD, (Complex<T> *)self->blocks.data, err) ||
            !cuda_check(
                cudaMemcpyAsync(spectra, self->blocks.data, copy_bytes, cudaMemcpyDeviceToDevice),
                err))
            return false;
    }
    return true;
}

ConvFft *conv_create_fft_cuda(const ConvTiling *tiling, Array *blocks, Error *err) {
    GpuConv *self = (GpuConv *)memory_alloc_zeroed(1, sizeof *self, err);
    if (!self) {
        array_free(blocks);
        return nullptr;
    }
    self->tiling = *tiling;
    self->spectra = *blocks;
    if (blocks->dtype == DTYPE_C128 ? prepare_convolution<double>(self, err)
                                    : prepare_convolution<float>(self, err))
        return &self->base;
    destroy_convolution(&self->base);
    return nullptr;
}
