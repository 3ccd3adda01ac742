// Small systems on resident data, and eigenpairs of a sparse matrix in host memory.
#include <stdio.h>

#include "core/base/cache.h"
#include "core/base/memory.h"
#include "core/data/dataset/matrices.h"
#include "core/device_memory.h"
#include "core/ops/eigs/eigs.h"
#include "core/ops/solve/kernels.h"
#include "tests/bench/bench.h"

static void run_solve(void *state) {
    Error err;
    require(FOR_DEVICE(get_device_setting(), solve_get_cpu_kernels,
                       solve_get_cuda_kernels)(PRECISION_SINGLE)
                ->solve(state, &err),
            &err);
}

// Times a batched solve, including each matrix's condition estimate. sides=0 computes the inverses.
double bench_solve(void) {
    const int64_t matrix_count = get_integer_setting("count", 100000),
                  order = get_integer_setting("order", MAX_SMALL_ORDER),
                  rhs_count = get_integer_setting("sides", 1);
    const Shape solution_shape = {3, {matrix_count, order, rhs_count ? rhs_count : order}};
    Dataset arrays = {};
    SolveJob job = {.plane_count = matrix_count,
                    .a_plane_count = matrix_count,
                    .b_plane_count = matrix_count,
                    .row_count = order,
                    .order = order,
                    .rhs_count = solution_shape.size[2],
                    .dtype = DTYPE_F32};
    job.a = add_noise(&arrays, DTYPE_F32, (Shape){3, {matrix_count, order, order}});
    job.b = rhs_count ? add_noise(&arrays, DTYPE_F32, solution_shape) : nullptr;
    job.x = add_noise(&arrays, DTYPE_F32, solution_shape);
    job.condition = add_noise(&arrays, DTYPE_F32, (Shape){1, {matrix_count}});
    const double milliseconds = time_on_device(run_solve, &job);
    dataset_free(&arrays);
    return milliseconds;
}

// The CSR arrays: row offsets, column indices and values.
enum { CSR_ARRAY_COUNT = 3 };

static void run_eigs(void *state) {
    const Array *csr_arrays = state;
    Array copies[CSR_ARRAY_COUNT];
    Error err;
    for (int i = 0; i < CSR_ARRAY_COUNT; i++) {
        copies[i] = csr_arrays[i];
        require(array_alloc(&copies[i], &err), &err);
        memory_copy(copies[i].data, csr_arrays[i].data, array_get_byte_count(&csr_arrays[i]));
    }
    const int64_t order = array_get_element_count(csr_arrays) - 1;
    Dataset matrix = {};
    require(sparse_assemble(&(SparseParts){{order, order}, &copies[2], {&copies[0], &copies[1]}, 0},
                            &matrix, &err) &&
                eigs_run(&(EigsParams){.count = get_integer_setting("count", 8)}, &matrix,
                         &(Context){.device = get_device_setting(), .precision = PRECISION_DOUBLE},
                         &err),
            &err);
    dataset_free(&matrix);
}

// The setting file=PATH names a raw file that concatenates the three CSR arrays.
double bench_eigs(void) {
    const Shape nonzero_shape = get_shape_setting("entries", "1");
    Array csr_arrays[CSR_ARRAY_COUNT] = {
        {.dtype = DTYPE_I32, .shape = {1, {get_integer_setting("order", 1) + 1}}},
        {.dtype = DTYPE_I32, .shape = nonzero_shape},
        {.dtype = DTYPE_F64, .shape = nonzero_shape}};
    FILE *file = fopen(get_setting("file", ""), "rb");
    Error err = {.message = "cannot read the matrix"};
    require(file, &err);
    for (int i = 0; i < CSR_ARRAY_COUNT; i++)
        require(array_alloc(&csr_arrays[i], &err) &&
                    fread(csr_arrays[i].data, array_get_byte_count(&csr_arrays[i]), 1, file) == 1,
                &err);
    fclose(file);
    cache_begin_batch((int64_t)16 << 30);
    const double milliseconds = time_on_cpu(run_eigs, csr_arrays);
    cache_end_batch();
    for (int i = 0; i < CSR_ARRAY_COUNT; i++)
        array_free(&csr_arrays[i]);
    return milliseconds;
}
