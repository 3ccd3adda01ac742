#include "core/ops/conv/parts.h"

#include "core/data/array/reals.h"

bool conv_split_parts(Array *array, Precision precision, Error *err) {
    const int64_t count = array_get_element_count(array);
    const Precision input_precision = dtype_get_precision(array->dtype);
    Array parts = {.dtype = precision_get_real_dtype(precision), .shape = {2, {2, count}}};
    if (!array_load(array, err) || !array_alloc(&parts, err))
        return false;
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
        real_set(parts.data, precision, i, real_get(array->data, input_precision, 2 * i));
        real_set(parts.data, precision, count + i,
                 real_get(array->data, input_precision, 2 * i + 1));
    }
    array_free(array);
    *array = parts;
    return true;
}

bool conv_join_parts(const ConvProblem *problem, Array *results, Array *joined, Error *err) {
    if (!array_load(results, err))
        return false;
    const Precision precision = dtype_get_precision(joined->dtype);
    const bool is_data_complex = problem->is_data_complex,
               is_kernel_complex = problem->has_complex_kernels;
    const int64_t kernel_count = problem->filter_count / (1 + is_kernel_complex),
                  count = array_get_element_count(joined) / kernel_count;
    const int64_t imaginary_offset = kernel_count * (1 + is_data_complex) * count;
    for (int64_t k = 0; k < kernel_count; k++) {
#pragma omp parallel for
        for (int64_t i = 0; i < count; i++) {
            const int64_t index = k * (1 + is_data_complex) * count + i;
            const double imaginary_product =
                is_data_complex && is_kernel_complex
                    ? real_get(results->data, precision, imaginary_offset + index + count)
                    : 0;
            real_set(joined->data, precision, 2 * (k * count + i),
                     real_get(results->data, precision, index) - imaginary_product);
            real_set(joined->data, precision, 2 * (k * count + i) + 1,
                     (is_data_complex ? real_get(results->data, precision, index + count) : 0) +
                         (is_kernel_complex
                              ? real_get(results->data, precision, imaginary_offset + index)
                              : 0));
        }
    }
    return true;
}
