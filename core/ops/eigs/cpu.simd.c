#include "core/cpu/vector.h"
#include "core/linalg/seeded.h"
#include "core/ops/eigs/kernels.h"

#ifdef REAL_IS_DOUBLE

enum { MAX_VECTOR_COUNT = 16 / LANES };

// Computes `vector_count` SIMD vectors of one row of y, from column `first`, for a real matrix.
INLINE void multiply_real_columns(const SparseProduct *job, int64_t row, int64_t first,
                                  int vector_count) {
    const SparseRows *matrix = &job->matrix;
    const double *x = job->x + first;
    double *y = job->y + row * job->width + first;
    Vector sums[MAX_VECTOR_COUNT];
    for (int64_t i = 0; i < vector_count; i++)
        sums[i] = vector_load(x + row * job->width + i * LANES) * -job->shift;
    for (int64_t entry = matrix->starts[row]; entry < matrix->starts[row + 1]; entry++)
        for (int64_t i = 0; i < vector_count; i++)
            sums[i] += matrix->values[entry] *
                       vector_load(x + matrix->columns[entry] * job->width + i * LANES);
    for (int64_t i = 0; i < vector_count; i++)
        vector_store(y + i * LANES,
                     job->output_scale != 0
                         ? sums[i] * job->scale + vector_load(y + i * LANES) * job->output_scale
                         : sums[i] * job->scale);
}

INLINE void multiply_element(const SparseProduct *job, int64_t row, int64_t column,
                             int part_count) {
    const SparseRows *matrix = &job->matrix;
    const int64_t y_offset = (row * job->width + column) * part_count;
    double sums[2] = {};
    for (int64_t entry = matrix->starts[row]; entry < matrix->starts[row + 1]; entry++) {
        const double *a = matrix->values + entry * part_count,
                     *x = job->x + (matrix->columns[entry] * job->width + column) * part_count;
        sums[0] += a[0] * x[0];
        if (part_count == 2)
            sums[0] -= a[1] * x[1], sums[1] += a[0] * x[1] + a[1] * x[0];
    }
    for (int part = 0; part < part_count; part++)
        job->y[y_offset + part] =
            (sums[part] - job->shift * job->x[y_offset + part]) * job->scale +
            (job->output_scale != 0 ? job->y[y_offset + part] * job->output_scale : 0);
}

static bool multiply_sparse(const SparseProduct *shared_job, Error *err) {
    (void)err;
    const SparseProduct job = *shared_job;
#pragma omp parallel for firstprivate(job) schedule(dynamic, 1024) if (job.matrix.order > 2048)
    for (int64_t row = 0; row < job.matrix.order; row++) {
        int64_t column = 0;
        for (; job.matrix.part_count == 2 && column < job.width; column++)
            multiply_element(&job, row, column, 2);
        for (; column + 16 <= job.width; column += 16)
            multiply_real_columns(&job, row, column, MAX_VECTOR_COUNT);
        for (; column + 8 <= job.width; column += 8)
            multiply_real_columns(&job, row, column, MAX_VECTOR_COUNT / 2);
        for (; column < job.width; column++)
            multiply_element(&job, row, column, 1);
    }
    return true;
}

static bool fill_random(double *block, int64_t count, Error *err) {
    (void)err;
#pragma omp parallel for if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++)
        block[i] = get_seeded_uniform(i) - 0.5;
    return true;
}

const SparseKernels SIMD_VARIANT(sparse_kernels) = {multiply_sparse, fill_random};
#else
const SparseKernels SIMD_VARIANT(sparse_kernels) = {}; // the iteration is in double precision
#endif
