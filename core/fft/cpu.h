// Single FFTs on the calling thread. Only cpu.c depends on FFTW.
#pragma once

#include "core/data/array/array.h"
#include "core/fft/shape.h"

typedef struct CpuFft CpuFft;

// The padding, in elements, that is added to the stride of every axis but the last. FFTW is ten
// times slower with strides that are powers of two.
enum { CPU_FFT_PADDING = 8 };
enum { CPU_FFT_ALIGNMENT = 16 }; // bytes, as FFTW requires; cache-line alignment is faster

// Returns the padded stride of `axis` in elements; for axis -1, the size of the padded array.
int64_t cpu_fft_get_stride(const Shape *shape, int axis);

// Plans an unscaled inverse DFT (positive exponent) along every axis of `shape`. For the forward
// DFT, swap the real and imaginary parts of both input and output, which saves a second plan.
// Planning does not measure, so results are reproducible. The Runtime caches recently used plans.
const CpuFft *cpu_fft_plan(const Shape *shape, Precision precision, Error *err);

// Plans a 1-D DFT in either direction. If `is_real`, the spectrum has size / 2 + 1 points.
const CpuFft *cpu_fft_plan_line(int64_t size, FftDirection direction, bool is_real,
                                Precision precision, Error *err);
// Drops the reference that either function above returned. It ignores nullptr, on any thread.
void cpu_fft_release(const CpuFft *plan);

// Like cpu_fft_inverse, for any plan. A real inverse overwrites `in`.
void cpu_fft_run(const CpuFft *fft, void *in, void *out);

// Preserves `in`, which must differ from `out`. Both need CPU_FFT_ALIGNMENT. Thread-safe.
void cpu_fft_inverse(const CpuFft *fft, const void *in, void *out);
