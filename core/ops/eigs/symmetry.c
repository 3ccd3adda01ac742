#include "core/ops/eigs/symmetry.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/numbers.h"
#include "core/data/dataset/matrices.h"
#include "core/linalg/seeded.h"
#include "core/ops/eigs/rows.h"

// Indexed by Precision, and relative to the largest element.
static const double RELATIVE_TOLERANCES[] = {1e-5, 1e-10};

static double compute_tolerance(const double *values, int64_t count, Precision precision) {
    double largest = 0;
#pragma omp parallel for reduction(max : largest) if (count > 1 << 18)
    for (int64_t i = 0; i < count; i++)
        largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
    return largest * RELATIVE_TOLERANCES[precision];
}

// Returns false if `a` differs from the conjugate of `mirror` by more than `tolerance`. On the
// diagonal, both point to the same element.
static bool symmetrize_pair(double *a, double *mirror, int part_count, double tolerance) {
    if (fabs(a[0] - mirror[0]) > tolerance ||
        (part_count == 2 && fabs(a[1] + mirror[1]) > tolerance))
        return false;
    if (a[0] != mirror[0])
        a[0] = mirror[0] = a[0] / 2 + mirror[0] / 2;
    if (part_count == 2 && a[1] != -mirror[1])
        a[1] = a[1] / 2 - mirror[1] / 2, mirror[1] = -a[1];
    return true;
}

static bool fail_asymmetric(const char *name, int64_t element, int64_t order, int part_count,
                            Error *err) {
    return fail(err,
                "%s is not %s: compare elements (%" PRId64 ", %" PRId64 ") and (%" PRId64
                ", %" PRId64 "), counting from 0; add its %stranspose to it first",
                name, part_count == 2 ? "Hermitian" : "symmetric", element / order, element % order,
                element % order, element / order, part_count == 2 ? "conjugate " : "");
}

bool symmetrize_dense(Array *array, Precision precision, Error *err) {
    const int part_count = dtype_get_component_count(array->dtype);
    const int64_t order = shape_get_last_size(&array->shape), plane_size = order * order;
    for (int64_t plane = 0; plane < array_get_element_count(array) / plane_size; plane++) {
        double *a = (double *)array->data + plane * plane_size * part_count;
        const double tolerance = compute_tolerance(a, plane_size * part_count, precision);
        for (int64_t row = 0; row < order; row++)
            for (int64_t column = row; column < order; column++)
                if (!symmetrize_pair(a + (row * order + column) * part_count,
                                     a + (column * order + row) * part_count, part_count,
                                     tolerance))
                    return fail_asymmetric(format_matrix_name(&array->shape, plane).text,
                                           row * order + column, order, part_count, err);
    }
    return true;
}

// Compares 64-bit hashes of a real matrix's two triangles. Hashing reads the entries sequentially,
// whereas looking up each transposed entry would miss the cache.
static bool is_exactly_symmetric(const SparseRows *rows) {
    uint64_t hash_difference = 0;
#pragma omp parallel for schedule(dynamic, 4096)                                                   \
    reduction(+ : hash_difference) if (rows->order > 4096)
    for (int64_t row = 0; row < rows->order; row++)
        for (int64_t entry = rows->starts[row]; entry < rows->starts[row + 1]; entry++) {
            const int64_t column = rows->columns[entry];
            uint64_t value = 0;
            memcpy(&value, &rows->values[entry], sizeof value);
            hash_difference +=
                (uint64_t)((column > row) - (column < row)) *
                get_seeded_bits(get_seeded_bits(min64(row, column) << 32 | max64(row, column)) ^
                                value);
        }
    return hash_difference == 0;
}

bool symmetrize_sparse(SparseRows *rows, Precision precision, Error *err) {
    if (rows->part_count == 1 && is_exactly_symmetric(rows))
        return true;
    const int part_count = rows->part_count;
    const int64_t order = rows->order;
    const double tolerance =
        compute_tolerance(rows->values, rows->starts[order] * part_count, precision);
    int64_t first_asymmetric = INT64_MAX;
#pragma omp parallel for schedule(dynamic, 4096) reduction(min : first_asymmetric) if (order > 4096)
    for (int64_t row = 0; row < order; row++)
        for (int64_t entry = rows->starts[row]; entry < rows->starts[row + 1]; entry++) {
            const int64_t column = rows->columns[entry],
                          mirror = rows_find_entry(rows, column, row);
            double *a = rows->values + entry * part_count, zero[2] = {};
            // The entry above the diagonal updates both elements of a pair.
            if ((mirror < 0 || column >= row) &&
                !symmetrize_pair(a, mirror < 0 ? zero : rows->values + mirror * part_count,
                                 part_count, tolerance))
                first_asymmetric = min64(first_asymmetric, row * order + column);
            if (mirror < 0)
                a[0] = a[part_count - 1] = 0;
        }
    return first_asymmetric == INT64_MAX ||
           fail_asymmetric("the matrix", first_asymmetric, order, part_count, err);
}
