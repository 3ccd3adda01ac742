#include "core/ops/solve/solve.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/base/memory.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/matrices.h"
#include "core/data/missing/find.h"
#include "core/device_memory.h"
#include "core/linalg/dense.h"
#include "core/machine.h"
#include "core/ops/solve/kernels.h"

// The condition numbers from which a matrix is rejected as singular, or causes a warning. Both are
// indexed by Precision.
static const double SINGULAR_CONDITION[] = {0.05 / FLT_EPSILON, 0.05 / DBL_EPSILON},
                    WARNING_CONDITION[] = {2e4, 1e10};

// As in NumPy, B is interpreted as matrices if its shape allows. Otherwise it is one vector for the
// batch, or one for each matrix.
static bool holds_vectors(const Shape *a, const Shape *b) {
    const Shape a_batch = shape_get_leading(a, 2), b_batch = shape_get_leading(b, 1);
    return b->ndim == 1 ||
           (shape_get_size_from_end(b, 1) != shape_get_size_from_end(a, 1) &&
            (shape_equal(&a_batch, &b_batch) || shape_get_element_count(&b_batch) == 1));
}

// Sets every field of `job` but the pointers, and sets `result` to the shape of X.
static bool init_job(const Dataset *dataset, const Operand *rhs, Precision precision, SolveJob *job,
                     Shape *result, Error *err) {
    const Array *a = dataset_get_main(dataset), *b = rhs ? &rhs->array : a;
    if (!require_matrices(dataset, "solve", err))
        return false;
    const int b_core_ndim = rhs && holds_vectors(&a->shape, &b->shape) ? 1 : 2;
    const bool is_complex = dtype_is_complex(a->dtype) || dtype_is_complex(b->dtype);
    *job = (SolveJob){.row_count = shape_get_size_from_end(&a->shape, 1),
                      .order = shape_get_last_size(&a->shape),
                      .rhs_count = b_core_ndim == 2 ? shape_get_last_size(&b->shape) : 1,
                      .dtype = get_float_dtype(is_complex, precision)};
    if (job->row_count < job->order || (job->row_count > job->order && !rhs))
        return fail(err, "%" PRId64 " rows by %" PRId64 " columns %s", job->row_count, job->order,
                    rhs ? "are fewer equations than unknowns, so there is no one solution"
                        : "are not square, so there is no inverse");
    BatchShapes batches;
    if (b->shape.ndim == 0 ||
        shape_get_size_from_end(&b->shape, b_core_ndim - 1) != job->row_count ||
        job->rhs_count >= INT32_MAX / 16 ||
        !broadcast_batches(&a->shape, 2, &b->shape, b_core_ndim, &batches))
        return fail(
            err,
            "it is %s and %s is %s; B needs a row for each of A's, and batch axes that broadcast",
            format_shape(&a->shape).text, rhs ? rhs->name : "B", format_shape(&b->shape).text);
    job->batch = batches.result, job->a_batch = batches.a, job->b_batch = batches.b;
    job->plane_count = shape_get_element_count(&job->batch),
    job->a_plane_count = shape_get_element_count(&job->a_batch),
    job->b_plane_count = shape_get_element_count(&job->b_batch);
    *result = job->batch;
    result->size[result->ndim++] = job->order;
    if (b_core_ndim == 2)
        result->size[result->ndim++] = job->rhs_count;
    return true;
}

static bool is_small(const SolveJob *job) {
    return job->row_count == job->order && job->order <= MAX_SMALL_ORDER;
}

Cost solve_estimate_cost(const Operand *rhs, const Dataset *dataset, const Context *context) {
    SolveJob job;
    if (!init_job(dataset, rhs, context->precision, &job, &(Shape){}, &(Error){}) ||
        job.row_count > job.order)
        return (Cost){};
    const double n = (double)job.order,
                 column_count = (double)job.plane_count * (double)job.rhs_count,
                 factorization_count =
                     (double)(job.a_plane_count == 1 && !is_small(&job) ? 1 : job.plane_count),
                 operation_count = 2 * n * n * (factorization_count * n / 3 + column_count) *
                                   (dtype_is_complex(job.dtype) ? 4 : 1),
                 bytes =
                     dtype_get_size(job.dtype) * n * (factorization_count * n + 2 * column_count);
    return (Cost){.cpu = operation_count / CPU_ALGEBRA_RATE / context_get_thread_count(context),
                  .cuda = operation_count / CUDA_ALGEBRA_RATE,
                  .cuda_transfer = estimate_transfer_seconds(bytes),
                  .cuda_setup = is_small(&job) ? 0 : CUDA_ALGEBRA_STARTUP_SECONDS};
}

// Solves system `plane` in double precision on the host. `scratch` holds at least twice the bytes
// of A, B and X.
static bool solve_in_double(const SolveJob *job, int64_t plane, Device device, char *scratch,
                            float *condition, Error *err) {
    const DType double_dtype = dtype_is_complex(job->dtype) ? DTYPE_C128 : DTYPE_F64;
    const int64_t element_size = dtype_get_size(job->dtype), entry_count = job->order * job->order,
                  unknown_count = job->order * job->rhs_count;
    char *a = scratch, *b = a + 2 * element_size * entry_count,
         *x = b + 2 * element_size * unknown_count,
         *single_buffer = x + 2 * element_size * unknown_count;
    if (!device_read(device, single_buffer,
                     (const char *)job->a +
                         solve_get_a_plane(job, plane) * entry_count * element_size,
                     entry_count * element_size, err))
        return false;
    dtype_convert(a, double_dtype, single_buffer, job->dtype, entry_count);
    if (job->b && !device_read(device, single_buffer,
                               (const char *)job->b +
                                   solve_get_b_plane(job, plane) * unknown_count * element_size,
                               unknown_count * element_size, err))
        return false;
    dtype_convert(b, double_dtype, single_buffer, job->dtype, unknown_count);
    const SolveJob double_job = {a,
                                 job->b ? b : nullptr,
                                 x,
                                 condition,
                                 .plane_count = 1,
                                 .a_plane_count = 1,
                                 .b_plane_count = 1,
                                 .row_count = job->row_count,
                                 .order = job->order,
                                 .rhs_count = job->rhs_count,
                                 .dtype = double_dtype};
    if (!solve_get_cpu_kernels(PRECISION_DOUBLE)->solve(&double_job, err))
        return false;
    dtype_convert(single_buffer, job->dtype, x, double_dtype, unknown_count);
    if (*condition < SINGULAR_CONDITION[PRECISION_DOUBLE] &&
        find_missing(make_reals(single_buffer, job->dtype), 0, unknown_count) < unknown_count)
        return fail(err, "its solution is too large for single precision; use --precision double");
    return device_write(device, (char *)job->x + plane * unknown_count * element_size,
                        single_buffer, unknown_count * element_size, err);
}

// A matrix that is singular in single precision is solved again in double precision. The retries
// stop at the first matrix that is singular there too.
static bool solve_small(SolveJob *job, Device device, float *conditions, Error *err) {
    const Precision precision = dtype_get_precision(job->dtype);
    const int64_t bytes = job->plane_count * (int64_t)sizeof *conditions;
    Scratch estimates = {}, scratch = {};
    job->condition = scratch_reserve(&estimates, device, bytes, err);
    bool ok = job->condition &&
              FOR_DEVICE(device, solve_get_cpu_kernels, solve_get_cuda_kernels)(precision)->solve(
                  job, err) &&
              device_read(device, conditions, job->condition, bytes, err);
    for (int64_t plane = 0; ok && precision == PRECISION_SINGLE && plane < job->plane_count;
         plane++) {
        if (conditions[plane] < SINGULAR_CONDITION[PRECISION_SINGLE])
            continue;
        ok = scratch_reserve(&scratch, DEVICE_CPU,
                             job->order * (job->order + 2 * job->rhs_count) * 4 *
                                 dtype_get_size(job->dtype),
                             err) &&
             solve_in_double(job, plane, device, scratch.data, &conditions[plane], err);
        if (!(conditions[plane] < SINGULAR_CONDITION[PRECISION_DOUBLE]))
            break;
    }
    scratch_free(&estimates), scratch_free(&scratch);
    return ok;
}

static bool check_conditions(const SolveJob *job, const Shape *a, const float *conditions,
                             const Context *context, Error *err) {
    int64_t worst_plane = 0, ill_conditioned_count = 0;
    for (int64_t plane = 0; plane < job->plane_count; plane++) {
        if (!(conditions[plane] < SINGULAR_CONDITION[PRECISION_DOUBLE]))
            return fail(err,
                        job->row_count > job->order
                            ? "%s has columns that depend on each other, so no one fit is best"
                            : "%s is singular",
                        format_matrix_name(a, solve_get_a_plane(job, plane)).text);
        ill_conditioned_count += conditions[plane] >= WARNING_CONDITION[context->precision];
        worst_plane = conditions[plane] > conditions[worst_plane] ? plane : worst_plane;
    }
    char count_text[96] = "";
    if (ill_conditioned_count > 1 && job->a_plane_count > 1)
        snprintf(count_text, sizeof count_text, "; it is the worst of %" PRId64 " such",
                 ill_conditioned_count);
    if (ill_conditioned_count)
        context_log_warning(
            context,
            "%s is near singular, with a condition of about %.0e, so its solution may "
            "lose %.0f digits%s",
            format_matrix_name(a, solve_get_a_plane(job, worst_plane)).text,
            conditions[worst_plane], log10f(conditions[worst_plane]), count_text);
    return true;
}

static bool validate_rhs_shape(const Shape *a, const Operand *rhs, Error *err) {
    const Shape rows = shape_get_leading(a, 1);
    if (!rhs || a->ndim <= 2 || shape_get_last_size(&rows) == 1 ||
        !shape_equal(&rows, &rhs->array.shape) || holds_vectors(a, &rows))
        return true;
    return fail(err,
                "shape %s of %s is ambiguous: append an axis of size 1 if it holds a vector for "
                "each matrix, or prepend one if it holds matrices",
                format_shape(&rows).text, rhs->name);
}

bool solve_run(const Operand *rhs, Dataset *dataset, const Context *context, Error *err) {
    SolveJob job;
    Array b = {}, x = {};
    if (!dataset_require_plain(dataset, err) ||
        !init_job(dataset, rhs, context->precision, &job, &x.shape, err))
        return false;
    if (!validate_rhs_shape(&dataset_get_main(dataset)->shape, rhs, err))
        return false;
    dataset_isolate_main(dataset);
    Array *a = dataset_get_main(dataset);
    const Device device = is_small(&job) ? context->device : DEVICE_CPU;
    x.dtype = job.dtype;
    job.a = array_make_writable_on(a, job.dtype, device, err);
    job.b = job.a && rhs ? array_copy_to_device(&rhs->array, job.dtype, device, &b, err) : nullptr;
    job.x = job.a && (job.b || !rhs) ? array_alloc_on(&x, device, err) : nullptr;
    float *conditions = job.condition =
        job.x ? memory_alloc(job.plane_count, sizeof *conditions, err) : nullptr;
    const bool ok = conditions &&
                    (is_small(&job) ? solve_small(&job, device, conditions, err)
                                    : solve_with_library(&job, context->device, err)) &&
                    check_conditions(&job, &a->shape, conditions, context, err);
    if (ok) {
        array_move_elements(a, &x);
        snprintf(a->name, sizeof a->name, "data");
        a->axes = make_batch_axes(a->shape.ndim, job.batch.ndim);
        dataset_clear_file_metadata(dataset);
        a->may_have_missing_values = true; // The solution can overflow.
    }
    memory_free(conditions), array_free(&b), array_free(&x);
    return ok;
}
