#include <math.h>
#include <stdlib.h>

#include "core/device_memory.h"
#include "core/ops/threshold/ranks.h"
#include "tests/unit/check.h"

static int compare_magnitudes(const void *a, const void *b) {
    const double first = fabs(*(const double *)a), second = fabs(*(const double *)b);
    return (first > second) - (first < second);
}

static void check_kernels(const Backend *backend, const Array *source) {
    const DType dtype = source->dtype;
    const Device device = backend->context.device;
    const int64_t count = array_get_element_count(source), rank = random_between(0, count - 1);
    Array array = copy_array_as(source, dtype), sorted = copy_array_as(source, DTYPE_F64),
          expected = copy_array_as(source, DTYPE_F64);
    double *sorted_values = sorted.data, *expected_values = expected.data, energy = 0;
    qsort(sorted_values, count, sizeof *sorted_values, compare_magnitudes);
    const bool is_hard = random_uniform() < 0.5;
    const double threshold = fabs(sorted_values[rank]);
    for (int64_t i = 0; i < count; i++) {
        energy += expected_values[i] * expected_values[i];
        expected_values[i] =
            is_hard ? expected_values[i] * (fabs(expected_values[i]) >= threshold)
                    : copysign(fmax(fabs(expected_values[i]) - threshold, 0), expected_values[i]);
    }

    Error err = {};
    const ThresholdKernels *kernels =
        FOR_DEVICE(device, threshold_get_cpu_kernels, threshold_get_cuda_kernels)(dtype);
    const Values values = {array_make_writable_on(&array, dtype, device, &err), count, dtype, 1};
    const Population population = {kernels, &values, 1};
    double rank_magnitude = -1, median = -1, sum = -1;
    if (expect(values.data && find_magnitude_at_rank(&population, rank, &rank_magnitude, &err) &&
                   find_median_magnitude(&population, &median, &err) &&
                   kernels->sum_squares(&values, &sum, &err) &&
                   kernels->shrink(&values, threshold, is_hard, &err) && array_load(&array, &err),
               "%s: failed", backend->name))
        expect(rank_magnitude == threshold &&
                   median ==
                       (fabs(sorted_values[(count - 1) / 2]) + fabs(sorted_values[count / 2])) /
                           2 &&
                   fabs(sum - energy) <= 1e-12 * energy &&
                   compute_relative_error(&array, &expected, 0) < 1e-7,
               "%s: wrong for %ld of %s", backend->name, count, dtype_names[dtype]);
    array_free(&array), array_free(&sorted), array_free(&expected);
}

static void test_threshold_kernels_match_sorting(void) {
    const DType dtypes[2][2] = {{DTYPE_F32, DTYPE_I32}, {DTYPE_F64, DTYPE_I64}};
    for (int trial = 0; trial < 24; trial++)
        for (Backend backend; next_backend(&backend);) {
            const Shape shape = {1, {(int64_t)pow(2e5, random_uniform())}};
            Array source = make_random_array(dtypes[backend.context.precision][trial % 2], shape, 0,
                                             trial % 3 ? 3 : 1e8);
            check_kernels(&backend, &source);
            array_free(&source);
        }
}

const Check threshold_checks[] = {
    {"dwt's threshold finds the ranks that a sort does, and shrinks",
     test_threshold_kernels_match_sorting},
    {0},
};
