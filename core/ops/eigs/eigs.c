#include "core/ops/eigs/eigs.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/matrices.h"
#include "core/data/dataset/table.h"
#include "core/linalg/dense.h"
#include "core/machine.h"
#include "core/ops/eigs/clusters.h"
#include "core/ops/eigs/rows.h"
#include "core/ops/eigs/subspace.h"
#include "core/ops/eigs/symmetry.h"

const ResultKind eigs_result = {.name = "eigs"}, clusters_result = {.name = "clusters"};

// The result, in double precision on the host.
typedef struct {
    int64_t plane_count, order, count;
    int part_count;
    Precision input_precision; // Determines the tolerance of the symmetry check.
    Array values;  // (plane_count, count), plus the next eigenvalue if there is a single matrix.
    Array vectors; // (plane_count, order, count)
} Eigenpairs;

static Shape get_matrix_shape(const Dataset *dataset) {
    return dataset_is_sparse(dataset) ? sparse_get_shape(dataset)
                                      : dataset_get_main(dataset)->shape;
}

static int64_t get_pair_count(const EigsParams *params, int64_t order) {
    return params->cluster_count ? params->cluster_count
           : params->count       ? params->count
                                 : min64(EIGS_DEFAULT_COUNT, order);
}

// The iteration count for a sparse matrix is unknown in advance, so the estimate uses a typical
// one.
Cost eigs_estimate_cost(const EigsParams *params, const Dataset *dataset, const Context *context) {
    const Shape shape = get_matrix_shape(dataset);
    const double order = (double)shape_get_last_size(&shape),
                 entry_count = (double)array_get_element_count(dataset_get_main(dataset));
    Cost cost = {.cuda_transfer = estimate_transfer_seconds(entry_count * 16),
                 .cuda_setup = CUDA_ALGEBRA_STARTUP_SECONDS};
    if (dataset_is_sparse(dataset)) {
        const int64_t width = subspace_get_block_width(
            min64(get_pair_count(params, shape_get_last_size(&shape)), INT32_MAX),
            shape_get_last_size(&shape));
        const double iteration_count = params->cluster_count ? 3 * sqrt(order) : 300,
                     operation_count = iteration_count * (entry_count + 4 * order) * (double)width;
        cost.cpu = operation_count / 3e9 / sqrt(context_get_thread_count(context)),
        cost.cuda = operation_count / 3e11;
    } else {
        // Half of the tridiagonal reduction is memory-bound, and call overhead dominates for a
        // small matrix.
        cost.cpu = entry_count * (order / 5e9 + 1e-7) / sqrt(context_get_thread_count(context));
        cost.cuda = entry_count * order / 5e11 +
                    (order > 32 ? entry_count / order * 1e-5 : entry_count * 1e-8);
    }
    return cost;
}

static bool decompose_sparse(const EigsParams *params, Dataset *dataset, const Eigenpairs *pairs,
                             const Context *context, Error *err) {
    const SparseEigenproblem problem = {pairs->count, params->finds_smallest,
                                        params->max_iteration_count ? params->max_iteration_count
                                                                    : EIGS_DEFAULT_ITERATIONS,
                                        pairs->values.data, pairs->vectors.data};
    SparseRows rows = {};
    const bool ok = rows_compress(dataset, &rows, err) &&
                    symmetrize_sparse(&rows, pairs->input_precision, err) &&
                    (!params->cluster_count || normalize_affinities(&rows, err)) &&
                    subspace_iterate(&rows, &problem, context, err);
    rows_free(&rows);
    return ok;
}

static bool decompose_dense(const EigsParams *params, Array *array, const Eigenpairs *pairs,
                            const Context *context, Error *err) {
    const int64_t order = pairs->order, part_count = pairs->part_count, count = pairs->count,
                  computed_count = min64(count + (params->cluster_count > 0), order);
    if (!array_make_writable_on(array, pairs->vectors.dtype, DEVICE_CPU, err) ||
        !symmetrize_dense(array, pairs->input_precision, err) ||
        (params->cluster_count &&
         !normalize_affinities(
             &(SparseRows){.values = array->data, .order = order, .part_count = pairs->part_count},
             err)))
        return false;
    double *adjoints = memory_alloc(pairs->plane_count * computed_count * order * part_count,
                                    sizeof *adjoints, err),
           *vectors = pairs->vectors.data;
    const Eigenproblem job = {
        array->data, pairs->values.data, adjoints,         pairs->plane_count, order,
        0,           computed_count,     pairs->part_count};
    const bool ok = adjoints && dense_find_extreme_eigenpairs(context->device, job,
                                                              params->finds_smallest, err);
    for (int64_t row = 0; ok && row < pairs->plane_count * order; row++)
        for (int64_t k = 0; k < count; k++) {
            const double *source =
                adjoints + ((row / order * computed_count + k) * order + row % order) * part_count;
            *vectors++ = source[0];
            if (part_count == 2)
                *vectors++ = -source[1];
        }
    memory_free(adjoints);
    return ok;
}

static bool build_cluster_table(const Eigenpairs *pairs, Dataset *table, const Context *context,
                                Error *err) {
    const double *last = (const double *)pairs->values.data + pairs->count - 1;
    const double tolerance = 1e-10;
    const bool is_tie = pairs->count < pairs->order && last[0] - last[1] < tolerance;
    // Each connected component has an eigenvalue of 1.
    if (is_tie && pairs->count > 1 && 1 - last[1] < tolerance)
        return fail(err,
                    "the graph has more than %" PRId64 " connected components, so their grouping "
                    "would be arbitrary; raise --clusters",
                    pairs->count);
    if (is_tie && pairs->count > 1)
        context_log_warning(context,
                            "the graph is symmetric, so other partitions into %" PRId64
                            " clusters are equally good",
                            pairs->count);
    *table =
        dataset_from_kind(&clusters_result, json_pack("{sI}", "count", (json_int_t)pairs->count));
    int64_t *indices = table_add_column(table, "index", DTYPE_I64, pairs->order, err),
            *clusters = indices ? table_add_column(table, "cluster", DTYPE_I64, pairs->order, err)
                                : nullptr;
    for (int64_t i = 0; clusters && i < pairs->order; i++)
        indices[i] = i;
    return clusters && cluster_rows(pairs->vectors.data, pairs->order, pairs->count, clusters, err);
}

static bool add_result(Dataset *result, const char *name, Array *array, int dims,
                       Precision precision, Error *err) {
    const DType dtype = get_float_dtype(dtype_is_complex(array->dtype), precision);
    Array *added =
        array_cast(array, dtype, err) ? dataset_adopt(result, name, array, err) : nullptr;
    if (added)
        added->axes = make_batch_axes(added->shape.ndim, added->shape.ndim - dims);
    return added != nullptr;
}

static bool build_pair_result(const EigsParams *params, Eigenpairs *pairs, Dataset *result,
                              const Context *context, Error *err) {
    const int64_t count = pairs->count, row_stride = count * pairs->part_count;
#pragma omp parallel for if (pairs->plane_count > 64)
    for (int64_t plane = 0; plane < pairs->plane_count; plane++)
        normalize_vector_phases((double *)pairs->vectors.data + plane * pairs->order * row_stride,
                                pairs->order, count, pairs->part_count);
    pairs->values.shape = shape_get_leading(&pairs->vectors.shape, 1);
    pairs->values.shape.size[pairs->values.shape.ndim - 1] = count;
    *result =
        dataset_from_kind(&eigs_result, json_pack("{sb}", "smallest", params->finds_smallest));
    return add_result(result, "values", &pairs->values, 1, context->precision, err) &&
           add_result(result, "vectors", &pairs->vectors, 2, context->precision, err);
}

static bool prepare_eigenpairs(const EigsParams *params, const Dataset *dataset, Eigenpairs *pairs,
                               Error *err) {
    const Array *array = dataset_get_main(dataset);
    const Shape shape = get_matrix_shape(dataset), batch = shape_get_leading(&shape, 2);
    if (!dataset_is_sparse(dataset) &&
        (!dataset_require_plain(dataset, err) || !require_matrices(dataset, "eigs", err)))
        return false;
    *pairs = (Eigenpairs){shape_get_element_count(&batch), shape_get_last_size(&shape),
                          get_pair_count(params, shape_get_last_size(&shape)),
                          dtype_get_component_count(array->dtype),
                          .input_precision = dtype_is_integer(array->dtype)
                                                 ? PRECISION_DOUBLE
                                                 : dtype_get_precision(array->dtype)};
    if (shape_get_size_from_end(&shape, 1) != pairs->order)
        return fail(err, "eigs needs a square matrix, and its shape is %s",
                    format_shape(&shape).text);
    if (pairs->count > pairs->order)
        return fail(err, "--%s %" PRId64 " is more than its %" PRId64 " rows",
                    params->cluster_count ? "clusters" : "count", pairs->count, pairs->order);
    if (dataset_is_sparse(dataset) && pairs->count > EIGS_MAX_SPARSE_COUNT)
        return fail(err, "--count is %d at most for a sparse matrix", EIGS_MAX_SPARSE_COUNT);
    if (params->cluster_count && pairs->plane_count > 1)
        return fail(err,
                    "--clusters takes one matrix, and its shape is %s; pick one with cut --where",
                    format_shape(&shape).text);
    pairs->values =
        (Array){.dtype = DTYPE_F64, .shape = {1, {pairs->plane_count * pairs->count + 1}}};
    pairs->vectors =
        (Array){.dtype = pairs->part_count == 2 ? DTYPE_C128 : DTYPE_F64, .shape = shape};
    pairs->vectors.shape.size[shape.ndim - 1] = pairs->count;
    return array_alloc(&pairs->values, err) && array_alloc(&pairs->vectors, err);
}

bool eigs_run(const EigsParams *params, Dataset *dataset, const Context *context, Error *err) {
    Eigenpairs pairs = {};
    Dataset result = {};
    const bool ok =
        prepare_eigenpairs(params, dataset, &pairs, err) &&
        (dataset_is_sparse(dataset)
             ? decompose_sparse(params, dataset, &pairs, context, err)
             : decompose_dense(params, dataset_get_main(dataset), &pairs, context, err)) &&
        (params->cluster_count ? build_cluster_table(&pairs, &result, context, err)
                               : build_pair_result(params, &pairs, &result, context, err));
    if (ok) { // The input's signal or image metadata does not apply to the result.
        dataset_free(dataset);
        *dataset = result, dataset->source.axes = dataset_get_main(&result)->axes;
    } else {
        dataset_free(&result);
    }
    array_free(&pairs.values), array_free(&pairs.vectors);
    return ok;
}
