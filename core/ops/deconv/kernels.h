// The back-end interface for the element-wise steps of a deconvolution. Every pointer is a device
// pointer.
#pragma once

#include "core/base/error.h"
#include "core/base/numbers.h"
#include "core/data/array/dtype.h"

// blurred = data / blurred
typedef struct {
    const void *data;
    void *blurred;
    int64_t count;
    double floor; // lower bound of the divisor; smaller values are rounding error
} LucyRatio;

typedef struct {
    const void *correction, *coverage; // the adjoint of the ratio, and of ones
    void *prediction, *estimate; // the input of the next iteration, and the result of the last
    int64_t count;
    double momentum; // of the next step
} LucyUpdate;

typedef struct {
    bool (*compute_ratio)(const LucyRatio *job, Error *err);
    bool (*update_estimate)(const LucyUpdate *job, Error *err);
    bool (*fill_array)(void *out, int64_t count, double value, Error *err);
} DeconvKernels;

const DeconvKernels *deconv_get_cpu_kernels(Precision precision);
const DeconvKernels *deconv_get_cuda_kernels(Precision precision);
