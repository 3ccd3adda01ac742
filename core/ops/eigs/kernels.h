// The product of a sparse matrix and a block of vectors. Every pointer is on the device.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

// A square matrix in compressed sparse row (CSR) format.
typedef struct {
    int64_t *starts; // (order + 1)
    int32_t *columns;
    double *values;
    int64_t order;
    int part_count; // Doubles in each value: 1 if real, 2 if complex.
} SparseRows;

// y = (matrix x - shift x) * scale + y * output_scale, where x and y are (order, width). If
// `output_scale` is 0, y is not read.
typedef struct {
    SparseRows matrix;
    const double *x;
    double *y;
    int64_t width;
    double shift, scale, output_scale;
} SparseProduct;

typedef struct {
    bool (*multiply)(const SparseProduct *job, Error *err);
    // Sets block[i] to get_seeded_uniform(i) - 0.5.
    bool (*fill_random)(double *block, int64_t count, Error *err);
} SparseKernels;

const SparseKernels *sparse_get_cpu_kernels(void);
const SparseKernels *sparse_get_cuda_kernels(void);
