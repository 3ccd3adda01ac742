// The CUDA kernel for batches of short signals.
#include "core/fft/cuda_block.cuh"

extern "C" {
#include "core/ops/cwt/short.h"
}

enum { THREAD_COUNT = BLOCK_FFT_THREADS, THREAD_POINTS = BLOCK_FFT_RADIX };

// The two halves of a warp own mirrored columns, so that together they store adjacent samples of a
// folded row.
__device__ inline int get_thread_column() {
    const int column = threadIdx.x / WARP * 16 + threadIdx.x % 16;
    return threadIdx.x & 16 ? THREAD_COUNT - 1 - column : column;
}

// The signals that a block processes at a time: `count` indices from `first`, with `stride`.
struct SignalGroup {
    int64_t first, stride;
    int count;
    __device__ int64_t get_start(int signal, int64_t sample_count) const {
        return (first + min(signal, count - 1) * stride) * sample_count;
    }
};

// Writes the mean and the scale of each signal of `group` to `means` and `scales`.
template <int R, typename T>
__device__ inline void measure_signals(const ShortJob &job, SignalGroup group, double *means,
                                       double *scales) {
    const int signal = threadIdx.x / 16 / R, sample_count = (int)job.plan.sample_count;
    const int64_t start = group.get_start(signal, sample_count);
    double sum = 0, low = INFINITY, high = -INFINITY;
    for (int i = threadIdx.x % (16 * R); i < sample_count; i += 16 * R) {
        const double value = job.precision == PRECISION_DOUBLE
                                 ? ((const double *)job.signals)[start + i]
                                 : ((const float *)job.signals)[start + i];
        sum += value * (1. / BLOCK_FFT_SIZE), low = fmin(low, value), high = fmax(high, value);
    }
    for (int distance = 8; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(FULL_WARP, sum, distance);
        low = fmin(low, __shfl_xor_sync(FULL_WARP, low, distance));
        high = fmax(high, __shfl_xor_sync(FULL_WARP, high, distance));
    }
    __shared__ double parts[3][THREAD_POINTS];
    if (threadIdx.x % 16 == 0)
        parts[0][threadIdx.x / 16] = sum, parts[1][threadIdx.x / 16] = low,
                               parts[2][threadIdx.x / 16] = high;
    __syncthreads();
    if (threadIdx.x % (16 * R) == 0) {
        for (int part = signal * R + 1; part < (signal + 1) * R; part++)
            sum += parts[0][part], low = fmin(low, parts[1][part]),
                                   high = fmax(high, parts[2][part]);
        const double mean = means[signal] =
            fmin(fmax(sum / sample_count * BLOCK_FFT_SIZE, low), high);
        scales[signal] = ldexp(1., cwt_get_scale_exponent(fmax(high - mean, mean - low)));
    }
    __syncthreads();
}

// Writes the conjugate of the DFT V (see short.h) to `v`.
template <int R, typename T>
__device__ inline void compute_spectra(const ShortJob &job, SignalGroup group, const double *means,
                                       const double *scales, Complex<T> *shared,
                                       const Complex<T> *twiddles, Complex<T> (&v)[THREAD_POINTS]) {
    const int column = get_thread_column();
#pragma unroll
    for (int q = 0; q < THREAD_POINTS; q++) {
        const int64_t sample = short_get_sample_index(&job.plan, column + q % R * THREAD_COUNT),
                      offset = group.get_start(q / R, job.plan.sample_count) + sample;
        const double value = sample >= job.plan.sample_count ? means[q / R]
                             : job.precision == PRECISION_DOUBLE
                                 ? ((const double *)job.signals)[offset]
                                 : ((const float *)job.signals)[offset];
        v[q] = {(T)((value - means[q / R]) * (1 / scales[q / R])), 0};
    }
    block_fft_inverse_batch<R>(v, column, shared, twiddles);
}

// Calls `store(signal, sample, value)` for the first COUNT points of `v`.
template <int R, int COUNT, typename T, typename Store>
__device__ inline void for_each_sample(const ShortPlan &plan, int signal_count,
                                       const Complex<T> (&v)[THREAD_POINTS], Store store) {
    const int column = get_thread_column();
    const bool is_mirrored = plan.is_folded && threadIdx.x & 16;
#pragma unroll
    for (int q = 0; q < COUNT; q++) {
        const int j = q % R, position = column + THREAD_COUNT * (is_mirrored ? R - 1 - j : j);
        const bool is_reversed = plan.is_folded && position >= R * THREAD_COUNT / 2;
        const int sample = !plan.is_folded ? position
                           : is_reversed   ? 2 * (R * THREAD_COUNT - position) - 1
                                           : 2 * position;
        const Complex<T> value = is_mirrored ? v[q - j + R - 1 - j] : v[q];
        if (q / R < signal_count && sample < (int)plan.sample_count)
            store(q / R, sample, Complex<T>{value.re, is_reversed ? -value.im : value.im});
    }
}

template <typename T>
__device__ __noinline__ void store_value(const ShortPlan &plan, void *out, int64_t row, int sample,
                                         Complex<T> value, T scale) {
    const int64_t offset = row * plan.column_count + sample / (int)min64(plan.step, BLOCK_FFT_SIZE);
    const T square = value.re * value.re + value.im * value.im;
    if (plan.values == VALUES_COMPLEX)
        ((Complex<T> *)out)[offset] = value * scale;
    else
        ((T *)out)[offset] = plan.values == VALUES_POWER       ? square * scale * scale
                             : plan.values == VALUES_MAGNITUDE ? sqrt(square) * scale
                                                               : atan2(value.im, value.re);
}

// The real values of a subtotal are in the real parts.
template <int R, typename T>
__device__ inline void add_signals(const ShortJob &job, int signal_count, const T *scales,
                                   Complex<T> (&v)[THREAD_POINTS]) {
    const auto accumulate = [&](auto convert_value) {
#pragma unroll
        for (int q = 0; q < THREAD_POINTS; q++) {
            const Complex<T> value =
                q / R < signal_count
                    ? convert_value(v[q], v[q].re * v[q].re + v[q].im * v[q].im, scales[q / R])
                    : Complex<T>{};
            v[q % R] = q < R ? value : v[q % R] + value;
        }
    };
    if (job.sums.normalizes_magnitude)
        accumulate([](Complex<T> z, T square, T) { return z * (square > 0 ? rsqrt(square) : 0); });
    else if (job.plan.values == VALUES_COMPLEX)
        accumulate([](Complex<T> z, T, T scale) { return z * scale; });
    else if (job.plan.values == VALUES_POWER)
        accumulate(
            [](Complex<T>, T square, T scale) { return Complex<T>{square * scale * scale, 0}; });
    else
        accumulate(
            [](Complex<T>, T square, T scale) { return Complex<T>{sqrt(square) * scale, 0}; });
}

// Only this thread accesses these sums, so the result is deterministic.
template <int R, typename T>
__device__ inline void store_sums(const ShortJob &job, int64_t row, bool is_first,
                                  const Complex<T> (&v)[THREAD_POINTS]) {
    const ShortPlan &plan = job.plan;
    const int step = (int)min64(plan.step, BLOCK_FFT_SIZE);
    for_each_sample<R, R>(plan, 1, v, [&](int, int sample, Complex<T> value) {
        if (step > 1 && sample % step)
            return;
        const int64_t offset = row * plan.column_count + (step > 1 ? sample / step : sample);
        if (plan.values == VALUES_COMPLEX)
            ((Complex<T> *)job.out)[offset] =
                is_first ? value : ((Complex<T> *)job.out)[offset] + value;
        else if (is_first)
            ((T *)job.out)[offset] = value.re;
        else
            atomicAdd((T *)job.out + offset, value.re);
    });
}

template <int R, typename T>
__device__ inline void store_rows(const ShortJob &job, int64_t first_row, int signal_count,
                                  const T *scales, const Complex<T> (&v)[THREAD_POINTS]) {
    const ShortPlan &plan = job.plan;
    const int row_count = (int)plan.row_count, column_count = (int)plan.column_count,
              plane_size = row_count * column_count;
    if (plan.step == 1 && plan.values == VALUES_COMPLEX)
        for_each_sample<R, THREAD_POINTS>(
            plan, signal_count, v, [&](int signal, int sample, Complex<T> value) {
                ((Complex<T> *)job.out + first_row * column_count)[signal * plane_size + sample] =
                    value * scales[signal];
            });
    else if (plan.step == 1 && plan.values == VALUES_POWER)
        for_each_sample<R, THREAD_POINTS>(
            plan, signal_count, v, [&](int signal, int sample, Complex<T> value) {
                ((T *)job.out + first_row * column_count)[signal * plane_size + sample] =
                    (value.re * value.re + value.im * value.im) * scales[signal] * scales[signal];
            });
    else
        for_each_sample<R, THREAD_POINTS>(
            plan, signal_count, v, [&](int signal, int sample, Complex<T> value) {
                if (plan.step == 1 || sample % (int)min64(plan.step, BLOCK_FFT_SIZE) == 0)
                    store_value(plan, job.out, first_row + signal * row_count, sample, value,
                                scales[signal]);
            });
}

template <int R, typename T>
__device__ inline void compute_row(const ShortPlan &plan, int row,
                                   const Complex<T> (&spectrum)[THREAD_POINTS], Complex<T> *shared,
                                   const Complex<T> *twiddles, Complex<T> (&v)[THREAD_POINTS]) {
    const int low = threadIdx.x % 16, column = get_thread_column();
    // In the order of get_bin_index.
    const int offset = row * R * THREAD_COUNT + threadIdx.x % (16 * R);
    Complex<T> *half_warp_points = shared + threadIdx.x / 16 * THREAD_COUNT;
    if (plan.is_padded) {
#pragma unroll
        for (int j = 0; j < THREAD_POINTS; j++) {
            const Pack<Complex<T>, 2> gains =
                ((const Pack<Complex<T>, 2> *)plan.gains)[offset + j * 16 * R];
            v[j] = gains.of[0] * spectrum[j] +
                   gains.of[1] * Complex<T>{spectrum[j].re, -spectrum[j].im};
        }
    } else {
#pragma unroll
        for (int j = 0; j < THREAD_POINTS; j++)
            v[j] = spectrum[j] * __ldg((const T *)plan.gains + offset + j * 16 * R);
    }
    __syncthreads(); // The previous row has been read.
    inverse_dft256(v, half_warp_points, twiddles);
#pragma unroll
    for (int j = 0; j < THREAD_POINTS; j++)
        half_warp_points[16 * j + low] = v[j];
    __syncthreads();
#pragma unroll
    for (int q = 0; q < THREAD_POINTS; q++) {
        v[q] = shared[q * THREAD_COUNT + column];
        if (q % R)
            v[q] = v[q] *
                   load_read_only(twiddles + q % R * (THREAD_POINTS / R) * THREAD_COUNT + column);
    }
    inverse_dfts<R>(v);
}

// A block of 256 threads owns 4096 points: 16 / R signals of 256 R points each; blockIdx.y strides
// over the rows. The spectra stay in registers, and only coefficients are written to device memory.
// In the time domain, a thread owns points `column` + 256 j of each signal. In the frequency
// domain, a half warp owns bins k + R u of one signal for one k, and a lane owns u = lane + 16 j.
// Layout: reads (signals, samples) and writes (planes, rows, columns); dynamic shared memory holds
// 4096 complex points. Bound by shared memory bandwidth, or by device memory for complex values.
template <int R, typename T>
__global__ void __launch_bounds__(THREAD_COUNT, sizeof(T) == sizeof(float) ? 2 : 1)
    transform_signals(const __grid_constant__ ShortJob job, const Complex<T> *twiddles) {
    extern __shared__ double2 memory[];
    __shared__ double means[THREAD_POINTS], scales[THREAD_POINTS];
    __shared__ T narrow_scales[THREAD_POINTS];
    Complex<T> *shared = (Complex<T> *)memory;
    const ShortPlan &plan = job.plan;
    const bool has_subtotals = job.sums.group_size;
    SignalGroup block_signals = {(int64_t)blockIdx.x * (THREAD_POINTS / R), 1};
    block_signals.count = (int)min64(THREAD_POINTS / R, job.count - block_signals.first);
    if (has_subtotals)
        block_signals.first =
            subtotal_get_first_signal(&job.sums, blockIdx.x, &block_signals.count),
        block_signals.stride = job.sums.inner;

    for (int done = 0; done < block_signals.count; done += THREAD_POINTS / R) {
        const SignalGroup group = {block_signals.first + done * block_signals.stride,
                                   block_signals.stride,
                                   min(THREAD_POINTS / R, block_signals.count - done)};
        Complex<T> spectrum[THREAD_POINTS], v[THREAD_POINTS];
        measure_signals<R, T>(job, group, means, scales);
        if (threadIdx.x < THREAD_POINTS / R)
            narrow_scales[threadIdx.x] = (T)scales[threadIdx.x];
        compute_spectra<R>(job, group, means, scales, shared, twiddles, v);
#pragma unroll
        for (int j = 0; j < THREAD_POINTS; j++) {
            spectrum[j] = {v[j].re, -v[j].im};
            if (plan.is_folded)
                spectrum[j] =
                    spectrum[j] + v[j] * load_read_only((const Complex<T> *)plan.twiddles +
                                                        threadIdx.x % (16 * R) + j * 16 * R);
        }
        for (int row = blockIdx.y; row < plan.row_count; row += gridDim.y) {
            compute_row<R>(plan, row, spectrum, shared, twiddles, v);
            if (has_subtotals) {
                add_signals<R>(job, group.count, narrow_scales, v);
                store_sums<R>(job, blockIdx.x * plan.row_count + row, done == 0, v);
            } else {
                store_rows<R>(job, block_signals.first * plan.row_count + row, group.count,
                              narrow_scales, v);
            }
        }
    }
}

static int64_t get_fft_size(int64_t sample_count) {
    int64_t size = THREAD_COUNT;
    while (size != sample_count && size < 2 * sample_count - 1)
        size *= 2;
    return size <= BLOCK_FFT_SIZE ? size : 0;
}

// Bins are stored in (j, k, lane) order, so that a block's loads are coalesced.
static int64_t get_bin_index(int64_t size, int64_t bin) {
    const int64_t radix = size / THREAD_COUNT, u = bin / radix;
    return (u / 16 * radix + bin % radix) * 16 + u % 16;
}

template <typename T>
static bool run_job(const ShortJob *job, Scratch *twiddles, Error *err) {
    enum { BLOCKS_PER_MULTIPROCESSOR = 4 };
    if (!twiddles->data) {
        if (!scratch_reserve(twiddles, DEVICE_CUDA, BLOCK_FFT_TWIDDLES * sizeof(Complex<T>), err))
            return false;
        block_fft_make_twiddles<<<BLOCK_FFT_TWIDDLES / THREAD_COUNT, THREAD_COUNT>>>(
            (Complex<T> *)twiddles->data);
    }
    static constexpr decltype(&transform_signals<1, T>) kernels[] = {
        transform_signals<1, T>, transform_signals<2, T>, transform_signals<4, T>,
        transform_signals<8, T>, transform_signals<16, T>};
    const auto kernel = kernels[floor_log2(job->plan.size / THREAD_COUNT)];
    const unsigned block_count =
        count_launch_blocks(job->count, job->sums.group_size ? 1 : BLOCK_FFT_SIZE / job->plan.size);
    // With few signals, the rows of each are split over several blocks.
    const int64_t split_count =
        min64(ceil_div(gpu_get_multiprocessor_count() * BLOCKS_PER_MULTIPROCESSOR, block_count),
              ceil_div(job->plan.row_count, 4));
    const int bytes = BLOCK_FFT_SIZE * sizeof(Complex<T>);
    allow_shared_memory(kernel, bytes);
    kernel<<<dim3(block_count, (unsigned)split_count), THREAD_COUNT, bytes>>>(
        *job, (const Complex<T> *)twiddles->data);
    return cuda_check_launch(err);
}

// A Turing GPU has too little shared memory for a block in double precision.
static int64_t get_fft_size_double(int64_t sample_count) {
    const int required_bytes = BLOCK_FFT_SIZE * sizeof(Complex<double>) + 1024;
    return gpu_get_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) >= required_bytes
               ? get_fft_size(sample_count)
               : 0;
}

const ShortKernels *cwt_short_get_cuda_kernels(Precision precision) {
    static const ShortKernels kernels[] = {{get_fft_size, get_bin_index, run_job<float>},
                                           {get_fft_size_double, get_bin_index, run_job<double>}};
    return &kernels[precision];
}
