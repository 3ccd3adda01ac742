// Normalized convolution: the sum over the valid values, divided by their fraction of the weights.
#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/read_doubles.h"
#include "core/ops/conv/conv.h"
#include "core/ops/conv/problem.h"
#include "core/ops/kernels/lines.h"

static bool validate_kernel(const Operand *kernel, int dims, Error *err) {
    const Array *weights = &kernel->array;
    bool is_supported = !dtype_is_complex(weights->dtype) && weights->shape.ndim <= dims;
    int64_t count = array_get_element_count(weights);
    if (kernel->is_separable) {
        count = kernel_lines_count_taps(&weights->shape);
        is_supported &= kernel_lines_are_separable(weights);
    }
    for (int64_t i = 0; is_supported && i < count; i++) {
        double weight = 0;
        array_read_doubles(weights, i, 1, &weight);
        is_supported = weight >= 0;
    }
    return is_supported ||
           fail(err,
                "%s cannot work around missing values: that takes one channel of weights, "
                "none negative; use --missing interpolate or zero",
                kernel->name);
}

// Sets `sums` to the convolution of the indicator of the missing values if `counts_missing`, else
// of the valid values.
static bool sum_weights(const ConvParams *params, const Array *input, bool counts_missing,
                        const Context *context, Dataset *sums, Error *err) {
    Array *indicator = dataset_alloc(sums, "data", DTYPE_F64, input->shape, err);
    if (!indicator)
        return false;
    indicator->axes = input->axes;
    for (int64_t i = 0, count = array_get_element_count(input); i < count; i++)
        ((double *)indicator->data)[i] =
            (isnan(((const double *)input->data)[i]) != 0) == counts_missing;
    return conv_run(params, sums, context, err) && array_load(dataset_get_main(sums), err);
}

// Returns whether the kernel's origin is on a missing value for the output index `element`.
static bool is_centered_on_missing(const ConvParams *params, const Array *input, const Shape *shape,
                                   int64_t element) {
    int64_t input_index = 0, stride = 1;
    for (int reverse_index = 0; reverse_index < input->shape.ndim; reverse_index++) {
        const int64_t size = shape_get_size_from_end(&input->shape, reverse_index),
                      out = shape_get_size_from_end(shape, reverse_index);
        int64_t index = element % out;
        if (size != out)
            index += max64(0, size - out) -
                     conv_get_kernel_origin(params, &params->kernels->array, reverse_index);
        if (index < 0 || index >= size)
            return false;
        input_index += index * stride, stride *= size, element /= out;
    }
    return isnan(((const double *)input->data)[input_index]);
}

static void renormalize_result(const ConvParams *params, const Array *input,
                               const double *valid_weights, const double *missing_weights,
                               Array *result) {
    const double min_valid_fraction = 1e-9; // far above the FFT's rounding error
    double *values = result->data;
    for (int64_t i = 0, count = array_get_element_count(result); i < count; i++) {
        const double total_weight = valid_weights[i] + missing_weights[i];
        if (is_centered_on_missing(params, input, &result->shape, i) ||
            valid_weights[i] < min_valid_fraction * total_weight)
            values[i] = NAN;
        else if (missing_weights[i] > 0)
            values[i] *= total_weight / valid_weights[i];
    }
    result->has_missing_values = true;
}

bool conv_run_with_missing_values(const ConvParams *params, Dataset *dataset,
                                  const Context *context, Error *err) {
    Context double_context = *context;
    double_context.precision = PRECISION_DOUBLE;
    Array *data = dataset_get_main(dataset);
    int dims = 0;
    bool ok = (!dtype_is_complex(data->dtype) ||
               fail(err, "conv cannot work around missing complex values; use --missing "
                         "interpolate or zero")) &&
              dataset_resolve_dims(dataset, context->dims, CONV_MAX_DIMS, &dims, err);
    for (int i = 0; ok && i < params->kernel_count; i++)
        ok = validate_kernel(&params->kernels[i], dims, err);
    if (!ok || !array_cast(data, DTYPE_F64, err))
        return false;

    Array input = *data;
    Dataset valid_weights = {}, missing_weights = {};
    ok = array_alloc(data, err);
    for (int64_t i = 0, count = array_get_element_count(data); ok && i < count; i++) {
        const double value = ((const double *)input.data)[i];
        ((double *)data->data)[i] = isnan(value) ? 0 : value;
    }
    ok = ok && conv_run(params, dataset, &double_context, err) &&
         array_load(dataset_get_main(dataset), err);
    double_context.logs_methods = false;
    ok = ok && sum_weights(params, &input, false, &double_context, &valid_weights, err) &&
         sum_weights(params, &input, true, &double_context, &missing_weights, err);
    if (ok)
        renormalize_result(params, &input, dataset_get_main(&valid_weights)->data,
                           dataset_get_main(&missing_weights)->data, dataset_get_main(dataset));
    dataset_free(&valid_weights);
    dataset_free(&missing_weights);
    array_free(&input);
    return ok &&
           array_cast(dataset_get_main(dataset), precision_get_real_dtype(context->precision), err);
}
