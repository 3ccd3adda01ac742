// CUDA kernels that spread the signal onto its grids. A real signal is stored as complex, because
// these kernels are bound by launch latency, not bandwidth.
#pragma once

#include "core/ops/cwt/cuda_spline.cuh"

extern "C" {
#include "core/ops/cwt/engine.h"
}

// The loaded signal: centered, scaled, and conjugated for the negative frequencies.
template <typename T>
struct GpuSignal {
    // The samples, then the centered and scaled value of zero, then {scale, sign} of the results.
    Complex<T> *points;
    int64_t sample_count;
    Boundary boundary;

    __device__ Complex<T> at(int64_t index) const {
        const int64_t sample =
            cwt_map_extended_index(boundary, sample_count, wrap_index(index, 2 * sample_count));
        return points[sample < 0 ? sample_count : sample];
    }
    __host__ __device__ Complex<T> *scale_and_sign() const {
        return points + sample_count + 1;
    }
};

struct SignalMoments {
    double re, im, max_magnitude; // The means, and the maximum absolute component.
};

// Also the maximum block count, so that one block reduces the partial results.
enum { MEASURE_THREADS = 256 };

// Reduces `partial` over the block. Every thread returns the total.
__device__ inline SignalMoments reduce_block_moments(SignalMoments partial) {
    __shared__ SignalMoments warp_sums[MEASURE_THREADS / WARP];
    for (int distance = WARP / 2; distance; distance /= 2) {
        partial.re += __shfl_xor_sync(FULL_WARP, partial.re, distance);
        partial.im += __shfl_xor_sync(FULL_WARP, partial.im, distance);
        partial.max_magnitude = fmax(partial.max_magnitude,
                                     __shfl_xor_sync(FULL_WARP, partial.max_magnitude, distance));
    }
    if (threadIdx.x % WARP == 0)
        warp_sums[threadIdx.x / WARP] = partial;
    __syncthreads();
    SignalMoments total = {};
    for (const SignalMoments &part : warp_sums)
        total = {total.re + part.re, total.im + part.im,
                 fmax(total.max_magnitude, part.max_magnitude)};
    return total;
}

__device__ inline Complex<double> load_input(const CwtSignal &input, int64_t i) {
    if (input.dtype == DTYPE_F32)
        return {((const float *)input.data)[i], 0};
    if (input.dtype == DTYPE_F64)
        return {((const double *)input.data)[i], 0};
    if (input.dtype == DTYPE_C64)
        return {((const float2 *)input.data)[i].x, ((const float2 *)input.data)[i].y};
    return ((const Complex<double> *)input.data)[i];
}

// Measures the mean and maximum magnitude. Threads stride over the contiguous `input`, warps reduce
// by shuffles, and each block writes one element of `block_moments`.
static __global__ void measure_signal(CwtSignal input, int64_t sample_count,
                                      SignalMoments *block_moments) {
    const double inverse_count = 1.0 / (double)sample_count;
    SignalMoments partial = {};
#pragma unroll 8
    for (int64_t i = blockIdx.x * MEASURE_THREADS + threadIdx.x; i < sample_count;
         i += gridDim.x * MEASURE_THREADS) {
        const Complex<double> value = load_input(input, i);
        partial = {partial.re + value.re * inverse_count, partial.im + value.im * inverse_count,
                   fmax(partial.max_magnitude, fmax(fabs(value.re), fabs(value.im)))};
    }
    const SignalMoments total = reduce_block_moments(partial);
    if (threadIdx.x == 0)
        block_moments[blockIdx.x] = total;
}

// Centers and scales `input`. Each block first reduces all of `block_moments`; its threads then
// stride over the contiguous `signal.points`. The first thread also writes {scale, sign}.
template <typename T>
__global__ void center_signal(CwtSignal input, const SignalMoments *block_moments,
                              int measure_block_count, GpuSignal<T> signal) {
    const SignalMoments total = reduce_block_moments(
        threadIdx.x < measure_block_count ? block_moments[threadIdx.x] : SignalMoments{});
    const int exponent = cwt_get_scale_exponent(total.max_magnitude);
    const double scale = ldexp(1.0, -exponent), sign = input.negative ? -1 : 1;
    const int64_t first = blockIdx.x * MEASURE_THREADS + threadIdx.x;
#pragma unroll 4
    for (int64_t i = first; i <= signal.sample_count; i += gridDim.x * MEASURE_THREADS) {
        const Complex<double> value =
            i < signal.sample_count ? load_input(input, i) : Complex<double>{};
        signal.points[i] = {(T)(value.re * scale - total.re * scale),
                            (T)((value.im * scale - total.im * scale) * sign)};
    }
    const bool has_two_planes = input.dtype == DTYPE_C64 || input.dtype == DTYPE_C128;
    if (first == 0)
        *signal.scale_and_sign() = {(T)ldexp(1.0, exponent - has_two_planes), (T)sign};
}

enum { SPREAD_THREADS = 128 };
template <typename T>
constexpr int SPREAD_POINTS = SPREAD_THREADS - TAP_COUNT<T> + 1;

// Spreads the signal onto the contiguous `grid` of 2^`bits` points. A block owns SPREAD_POINTS
// points. A thread accumulates the samples of one cell for each tap into shared memory, (taps,
// threads), then sums the taps of one point. There are no atomics, so the result is deterministic.
// `alternates_sign` shifts Nyquist to frequency 0.
template <typename T>
__global__ void spread_grid(GpuSignal<T> signal, GpuSpline<T> spline, int bits,
                            bool alternates_sign, Complex<T> *grid) {
    __shared__ Complex<T> sums[TAP_COUNT<T>][SPREAD_THREADS];
    const int64_t size = (int64_t)1 << bits, period = 2 * signal.sample_count;
    const int64_t point = (int64_t)blockIdx.x * SPREAD_POINTS<T> + threadIdx.x;
    const int64_t cell = (point - TAP_COUNT<T> / 2) & (size - 1);
    const double ratio = (double)size / (double)period;
    double t, next_t;
    const int64_t end = cell_get_first_sample(cell + 1, bits, period, &next_t);
    Complex<T> sum[TAP_COUNT<T>] = {};
    for (int64_t n = cell_get_first_sample(cell, bits, period, &t); n < end; n++, t += ratio) {
        const Complex<T> value = signal.at(n) * (T)(alternates_sign && n % 2 ? -1 : 1);
        T weights[TAP_COUNT<T>];
        spline_compute_weights(spline, (T)t, weights);
#pragma unroll
        for (int j = 0; j < TAP_COUNT<T>; j++)
            sum[j] = sum[j] + value * weights[j];
    }
#pragma unroll
    for (int j = 0; j < TAP_COUNT<T>; j++)
        sums[j][threadIdx.x] = sum[j];
    __syncthreads();
    if (threadIdx.x >= SPREAD_POINTS<T> || point >= size)
        return;
    Complex<T> total = {};
#pragma unroll
    for (int j = 0; j < TAP_COUNT<T>; j++)
        total = total + sums[j][threadIdx.x + TAP_COUNT<T> - 1 - j];
    grid[point] = total * (T)ratio;
}

// Decimates `grid`[0, `size`) by two into the `size` / 2 elements that follow it. A thread owns one
// output point, and a block consecutive points.
template <typename T>
__global__ void halve_grid(GpuSpline<T> spline, Complex<T> *grid, int64_t size) {
    const int64_t m = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    const auto load_tap = [=](int k) { return grid[(2 * m + k - TAP_COUNT<T> / 2) & (size - 1)]; };
    Complex<T> sum = {};
#pragma unroll
    for (int k = 0; k < TAP_COUNT<T> / 2; k++)
        sum = sum + (load_tap(k) + load_tap(TAP_COUNT<T> - k)) * spline.halving[k];
    grid[size + m] = sum + load_tap(TAP_COUNT<T> / 2) * spline.halving[TAP_COUNT<T> / 2];
}

// Multiplies the contiguous `spectrum` of `size` bins in place. A thread owns one bin and its
// mirror bin, and a block consecutive bins.
template <typename T>
__global__ void apply_nyquist_gains(CwtResponse response, Complex<T> *spectrum, int64_t size) {
    const int64_t bin = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (bin > size / 2)
        return;
    const T gain = (T)cwt_compute_nyquist_gain(&response, size, bin);
    spectrum[bin] = spectrum[bin] * gain;
    if (bin > 0 && bin < size / 2)
        spectrum[size - bin] = spectrum[size - bin] * -gain;
}
