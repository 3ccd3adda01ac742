// Efficient FFT sizes, and their cost model.
#pragma once

#include <stdint.h>

// Returns the smallest size above `size` that is 2^k times 1, 5/4 or 3/2.
int64_t fft_get_next_size(int64_t size);
// Returns the smallest 2^a 3^b 5^c that is at least `size`.
int64_t fft_get_smooth_size(int64_t size);
// Returns the smallest even size that is at least `size` and is efficient in cuFFT.
int64_t fft_get_gpu_size(int64_t size);

// Returns the nanoseconds per point of a `block` of `bytes`, on one core in single precision.
double fft_estimate_cpu_nanoseconds(const int64_t *block, int ndim, double bytes);
// Returns the number of memory passes that cuFFT makes over `block`.
int fft_count_gpu_passes(const int64_t *block, int ndim);
// Returns the product of `axis_penalty` over the sizes of `block` that are not powers of two.
double fft_get_non_power_of_two_penalty(const int64_t *block, int ndim, double axis_penalty);
