// A batch of linear systems, and the kernels that solve the small ones.
#pragma once

#include "core/data/array/broadcast.h"
#include "core/linalg/seeded.h"

enum { MAX_SMALL_ORDER = 32 };

// A X = B. A's `condition` is estimated with each of its rows, then each column, scaled to a
// largest element of 1: it is the 1-norm of that matrix's inverse, or of the inverse times a probe.
typedef struct {
    // (row_count, order) and (row_count, rhs_count). If `b` is nullptr, X is the inverse.
    const void *a, *b;
    void *x;                       // (plane_count, order, rhs_count)
    float *condition;              // (plane_count); not finite if a pivot is zero.
    Shape batch, a_batch, b_batch; // All three have the same `ndim`.
    int64_t plane_count, a_plane_count, b_plane_count;
    int64_t row_count, order, rhs_count;
    DType dtype;
} SolveJob;

PORTABLE int64_t solve_get_a_plane(const SolveJob *job, int64_t plane) {
    return job->a_plane_count == job->plane_count
               ? plane
               : broadcast_get_operand_plane(&job->batch, &job->a_batch, plane);
}

PORTABLE int64_t solve_get_b_plane(const SolveJob *job, int64_t plane) {
    return job->b_plane_count == job->plane_count
               ? plane
               : broadcast_get_operand_plane(&job->batch, &job->b_batch, plane);
}

// Returns a pseudorandom value of either sign, with a magnitude from 0.5 to 1, so that the probe is
// unlikely to share a matrix's structure.
PORTABLE double solve_get_probe_element(int64_t row) {
    const double uniform = get_seeded_uniform(row);
    return uniform < 0.5 ? uniform - 1 : uniform;
}

// For square matrices up to MAX_SMALL_ORDER. Every pointer is on the device.
typedef struct {
    bool (*solve)(const SolveJob *job, Error *err);
} SolveKernels;

const SolveKernels *solve_get_cpu_kernels(Precision precision);
const SolveKernels *solve_get_cuda_kernels(Precision precision);

// Solves the systems that SolveKernels does not, in double precision. Every pointer is on the host.
bool solve_with_library(const SolveJob *job, Device device, Error *err);
