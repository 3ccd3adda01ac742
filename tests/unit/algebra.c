// The kernels of solve and of a sparse product.
#include "core/base/numbers.h"
#include "core/device_memory.h"
#include "core/ops/eigs/kernels.h"
#include "core/ops/solve/solve.h"
#include "tests/unit/check.h"

// Computes sum += a * b. `component_count` is 1 for real values and 2 for complex values.
static void add_product(double *sum, const double *a, const double *b, int component_count) {
    sum[0] += a[0] * b[0];
    if (component_count == 2)
        sum[0] -= a[1] * b[1], sum[1] += a[0] * b[1] + a[1] * b[0];
}

static Array multiply_dense(const Array *a, const Array *x, int component_count) {
    const int64_t order = a->shape.size[1], rhs_count = x->shape.size[2];
    Array b = make_random_array(x->dtype, x->shape, 0, 0);
    for (int64_t i = 0; i < array_get_element_count(x); i++)
        for (int64_t k = 0, row = i / rhs_count; k < order; k++)
            add_product((double *)b.data + i * component_count,
                        (double *)a->data + (row * order + k) * component_count,
                        (double *)x->data +
                            ((row / order * order + k) * rhs_count + i % rhs_count) *
                                component_count,
                        component_count);
    return b;
}

// The dominant elements are off the diagonal, so the solver must pivot.
static void test_solve_recovers_known_solutions(void) {
    static const int shapes[][2] = {{1, 1}, {7, 3}, {13, 1}, {16, 32}, {21, 4}, {32, 1}, {32, 35}};
    for (int trial = 0; trial < 2 * COUNT_OF(shapes); trial++) {
        const int component_count = 1 + trial % 2, order = shapes[trial / 2][0];
        const DType dtype = component_count == 2 ? DTYPE_C128 : DTYPE_F64;
        Array a = make_random_array(dtype, (Shape){3, {19, order, order}}, 0, 1),
              x = make_random_array(dtype, (Shape){3, {19, order, shapes[trial / 2][1]}}, 0, 1);
        for (int64_t row = 0; row < array_get_element_count(&a) / order; row++)
            ((double *)a.data)[(row * order + (row + row / order) % order) * component_count] += 20;
        Operand b = {"B", .array = multiply_dense(&a, &x, component_count)};
        for (Backend backend; next_backend(&backend);) {
            Dataset dataset = make_dataset(&a);
            Error err;
            const bool ok = solve_run(&b, &dataset, &backend.context, &err);
            expect_result(ok, &err, &dataset, &x, backend.context.precision ? 1e-13 : 1e-5,
                          &backend, "solve");
        }
        array_free(&a), array_free(&x), array_free(&b.array);
    }
}

enum { ORDER = 75, ROW_OFFSETS = 0, COLUMNS, VALUES, X, Y, OPERAND_COUNT };

static SparseProduct make_sparse_product(Array *arrays, Device device, Error *err) {
    void *addresses[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++)
        addresses[i] = array_make_writable_on(&arrays[i], arrays[i].dtype, device, err);
    return (SparseProduct){{addresses[ROW_OFFSETS], addresses[COLUMNS], addresses[VALUES], ORDER,
                            1 + dtype_is_complex(arrays[X].dtype)},
                           addresses[X],
                           addresses[Y],
                           shape_get_last_size(&arrays[X].shape),
                           .shift = 0.3,
                           .scale = 1.5,
                           .output_scale = -2};
}

static void multiply_sparse_reference(const SparseProduct *job) {
    const SparseRows *matrix = &job->matrix;
    const int component_count = matrix->part_count;
    for (int64_t i = 0; i < ORDER * job->width; i++) {
        double sum[2] = {};
        for (int64_t entry = matrix->starts[i / job->width];
             entry < matrix->starts[i / job->width + 1]; entry++)
            add_product(sum, matrix->values + entry * component_count,
                        job->x + (matrix->columns[entry] * job->width + i % job->width) *
                                     component_count,
                        component_count);
        for (int64_t component = 0, index = i * component_count; component < component_count;
             component++, index++)
            job->y[index] = (sum[component] - job->shift * job->x[index]) * job->scale +
                            job->y[index] * job->output_scale;
    }
}

static void test_sparse_product_matches_reference(void) {
    static const int widths[] = {5, 8, 27, 40};
    for (int trial = 0; trial < 2 * COUNT_OF(widths); trial++) {
        const DType dtype = trial % 2 ? DTYPE_C128 : DTYPE_F64;
        const Shape block_shape = {2, {ORDER, widths[trial / 2]}},
                    nonzero_shape = {1, {9L * ORDER}};
        Array source[] = {make_random_array(DTYPE_I64, (Shape){1, {ORDER + 1}}, 0, 0),
                          allocate_array(DTYPE_I32, nonzero_shape),
                          make_random_array(dtype, nonzero_shape, 0, 1),
                          make_random_array(dtype, block_shape, 0, 1),
                          make_random_array(dtype, block_shape, 0, 1)};
        for (int64_t row = 0, *row_offsets = source[ROW_OFFSETS].data; row < ORDER; row++)
            row_offsets[row + 1] = row_offsets[row] + random_between(0, 9);
        for (int64_t i = 0; i < nonzero_shape.size[0]; i++)
            ((int32_t *)source[COLUMNS].data)[i] = (int32_t)random_between(0, ORDER - 1);
        Error err;
        Array expected = copy_array_as(&source[Y], dtype);
        SparseProduct job = make_sparse_product(source, DEVICE_CPU, &err);
        job.y = expected.data;
        multiply_sparse_reference(&job);
        for (Backend backend; next_backend(&backend);) {
            Array copies[OPERAND_COUNT];
            for (int i = 0; i < OPERAND_COUNT; i++)
                copies[i] = copy_array_as(&source[i], source[i].dtype);
            job = make_sparse_product(copies, backend.context.device, &err);
            expect(FOR_DEVICE(backend.context.device, sparse_get_cpu_kernels,
                              sparse_get_cuda_kernels)()
                           ->multiply(&job, &err) &&
                       array_load(&copies[Y], &err) &&
                       compute_relative_error(&copies[Y], &expected, 0) < 1e-14,
                   "%s: a sparse product of width %d", backend.name, widths[trial / 2]);
            for (int i = 0; i < OPERAND_COUNT; i++)
                array_free(&copies[i]);
        }
        for (int i = 0; i < OPERAND_COUNT; i++)
            array_free(&source[i]);
        array_free(&expected);
    }
}

const Check algebra_checks[] = {
    {"algebra: small systems give back their unknowns", test_solve_recovers_known_solutions},
    {"algebra: sparse products equal their sums", test_sparse_product_matches_reference},
    {0},
};
