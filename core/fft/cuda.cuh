// FFTs on the caller's stream, through cuFFT, which is loaded on first use. Only cuda.cu calls it.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/fft/fft.h"
}

// A plan and its work area, recreated when the shape changes. A zero-initialised GpuFft is empty.
struct GpuFft {
    FftShape shape;
    int type, handle; // cufftType and cufftHandle
    GpuBuffer work;
};

// Runs a complex transform of `data` in place.
bool gpu_fft_run(GpuFft *fft, FftShape shape, FftDirection direction, void *data,
                 cudaStream_t stream, Error *err);
void gpu_fft_release(GpuFft *fft);
