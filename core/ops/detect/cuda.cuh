// The members of DetectKernels that are defined in separate .cu files.
#pragma once

#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/ops/detect/kernels.h"
}

enum { THREAD_COUNT = 256 };

bool detect_compute_magnitudes(const void *pairs, int64_t count, Precision precision, void *out,
                               Error *err);
bool detect_find_extremes(const Field *field, Scratch *scratch, double *min_value,
                          double *max_value, Error *err);
bool detect_compute_histogram(const Field *field, const Bins *bins, Scratch *scratch,
                              int64_t *counts, Error *err);
bool detect_compute_mask(const Field *field, Cut cut, Word *mask, Error *err);
bool detect_mask_peaks(const Workspace *work, double above, Error *err);
bool detect_compute_region_stats(const Workspace *work, int64_t segment_count, int64_t region_count,
                                 Scratch *scratch, Error *err);

__device__ inline int64_t get_thread_index() {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

// Calls `work` with a value of the C type of `precision`.
template <typename Body>
static bool dispatch_precision(Precision precision, Body work) {
    return precision == PRECISION_DOUBLE ? work(double{}) : work(float{});
}
