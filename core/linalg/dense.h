// Dense linear algebra in double precision, from OpenBLAS or from cuBLAS and cuSOLVER. Each library
// is loaded on first use. An element has `component_count` doubles: 1 if it is real, 2 if it is
// complex.
#pragma once

#include <stdint.h>

#include "core/base/device.h"
#include "core/base/error.h"

typedef struct {
    const double *data;
    bool is_adjoint; // the factor is the conjugate transpose of what is stored
} GemmOperand;

// Computes out = out * output_scale + a b * scale. All matrices are packed in C order, on the
// device.
typedef struct {
    GemmOperand a, b;
    double *out;
    int64_t row_count, column_count, inner;
    int component_count;
    double scale, output_scale;
} GemmJob;

// Systems a x = b, on the host in column-major order. The solver overwrites `a`, and replaces `b`
// with the solutions, which are not finite if a pivot is zero.
typedef struct {
    double *a, *b; // (planes, order, order) and (planes, rhs_count, order)
    int64_t plane_count, order, rhs_count;
    int component_count;
} LinearSystems;

// Requests eigenpairs [first, first + count) of each matrix, in ascending order. All is on the
// host.
typedef struct {
    double *matrices; // (planes, order, order), Hermitian; overwritten
    double *values;   // (planes, count)
    double *adjoints; // (planes, count, order): the conjugate of each vector
    int64_t plane_count, order, first, count;
    int component_count;
} Eigenproblem;

typedef struct {
    bool (*multiply)(const GemmJob *job, Error *err);
    bool (*solve)(const LinearSystems *job, Error *err);
    bool (*decompose)(const Eigenproblem *job, Error *err);
} DenseAlgebra;

extern const DenseAlgebra cpu_algebra, cuda_algebra;

static inline const DenseAlgebra *get_dense_algebra(Device device) {
    return FOR_DEVICE(device, &cpu_algebra, &cuda_algebra);
}

// Solves least-squares systems of `row_count` equations on the CPU. `job->a` receives the R factor
// of its QR decomposition, and each right-hand side is overwritten from its start with its
// solution. The last right-hand side is instead solved against R alone.
bool dense_solve_least_squares(const LinearSystems *job, int64_t row_count, Error *err);

// Finds the `job.count` smallest or largest eigenpairs, most extreme first. Ignores `job.first`.
bool dense_find_extreme_eigenpairs(Device device, Eigenproblem job, bool selects_smallest,
                                   Error *err);

// Scales each column of `vectors`, (length, count), by a unit factor that makes its element of
// largest magnitude real and positive.
void normalize_vector_phases(double *vectors, int64_t length, int64_t count, int component_count);

// The time to load the GPU libraries.
#define CUDA_ALGEBRA_STARTUP_SECONDS 0.5
// Floating-point operations per second on large matrices: per CPU thread, and on an H100.
#define CPU_ALGEBRA_RATE 2e10
#define CUDA_ALGEBRA_RATE 1e13
