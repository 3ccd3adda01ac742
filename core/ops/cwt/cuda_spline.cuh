// B-spline weights on the GPU.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/cwt/spline.h"
}

template <typename T>
constexpr int TAP_COUNT = sizeof(T) == sizeof(double) ? SPLINE_TAPS_DOUBLE : SPLINE_TAPS_SINGLE;

// Passed as a kernel argument, so that the coefficients are constant operands.
template <typename T>
struct GpuSpline {
    T powers[TAP_COUNT<T> / 2][TAP_COUNT<T>];
    T halving[TAP_COUNT<T> + 1];
};

template <typename T>
static GpuSpline<T> make_gpu_spline(const Spline *spline) {
    GpuSpline<T> narrowed;
    for (int j = 0; j < TAP_COUNT<T> / 2; j++)
        for (int p = 0; p < TAP_COUNT<T>; p++)
            narrowed.powers[j][p] = (T)spline->powers[j][p];
    for (int k = 0; k <= TAP_COUNT<T>; k++)
        narrowed.halving[k] = (T)spline->halving[k];
    return narrowed;
}

template <typename T>
__device__ inline void spline_compute_weights(const GpuSpline<T> &spline, T t, T *weights) {
    const T u = t - (T)0.5, square = u * u;
#pragma unroll
    for (int j = 0; j < TAP_COUNT<T> / 2; j++) {
        T even = spline.powers[j][TAP_COUNT<T> - 2], odd = spline.powers[j][TAP_COUNT<T> - 1];
#pragma unroll
        for (int p = TAP_COUNT<T> - 4; p >= 0; p -= 2) {
            even = even * square + spline.powers[j][p];
            odd = odd * square + spline.powers[j][p + 1];
        }
        weights[j] = even + u * odd;
        weights[TAP_COUNT<T> - 1 - j] = even - u * odd;
    }
}

template <typename T>
__device__ inline Complex<T> restore_scale(Complex<T> value, Complex<T> scale_and_sign) {
    return {value.re * scale_and_sign.re, value.im * (scale_and_sign.re * scale_and_sign.im)};
}
