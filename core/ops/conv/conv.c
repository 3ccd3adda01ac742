// Decomposes a convolution into dense ones: one for each line of a large kernel, and one for each
// boundary of a bank.
#include "core/ops/conv/conv.h"

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/ops/conv/dense.h"
#include "core/ops/kernels/lines.h"

const char *const conv_mode_names[] = {"same", "full", "valid", nullptr};
const char *const conv_method_names[] = {"auto", "direct", "fft", nullptr};

static bool is_single_kernel_in_lines(const ConvParams *params) {
    return params->kernel_count == 1 && params->kernels->is_separable;
}

// Returns the line of `term` along `axis`, as a dense kernel that borrows the taps of `kernel`.
static Operand get_line(const Operand *kernel, int term, int axis) {
    Operand line = *kernel;
    Shape *shape = &line.array.shape;
    int64_t start = term * kernel_lines_count_taps(shape);
    for (int other = 0; other < shape->ndim; other++) {
        if (other < axis)
            start += shape->size[other];
        if (other != axis)
            shape->size[other] = 1;
    }
    line.array.data = (double *)line.array.data + start;
    line.is_separable = false;
    return line;
}

Cost conv_estimate_cost(const ConvParams *params, const Dataset *dataset, const Context *context) {
    if (!is_single_kernel_in_lines(params))
        return conv_estimate_dense(params, dataset, context);
    Cost total = {};
    for (int axis = 0; axis < params->kernels->array.shape.ndim; axis++) {
        const Operand line = get_line(params->kernels, 0, axis);
        ConvParams line_params = *params;
        line_params.kernels = &line;
        const Cost cost = conv_estimate_dense(&line_params, dataset, context);
        total = cost_add(total, cost);
        total.cuda_setup = cost.cuda_setup;
    }
    return total;
}

static bool run_term(const ConvParams *params, int term, Dataset *dataset, const Context *context,
                     Error *err) {
    for (int axis = 0; axis < params->kernels->array.shape.ndim; axis++) {
        const Operand line = get_line(params->kernels, term, axis);
        ConvParams line_params = *params;
        line_params.kernels = &line;
        if (!conv_run_dense(&line_params, dataset, context, err))
            return false;
    }
    return true;
}

static bool load_main(Dataset *dataset, Error *err) {
    return array_load(dataset_get_main(dataset), err);
}

static bool copy_main(Dataset *dataset, Dataset *copy, Error *err) {
    if (!load_main(dataset, err))
        return false;
    const Array *source = dataset_get_main(dataset);
    Array *target = dataset_alloc(copy, source->name, source->dtype, source->shape, err);
    if (!target)
        return false;
    target->axes = source->axes;
    memory_copy(target->data, source->data, array_get_byte_count(source));
    return true;
}

// `copy` is scratch for the second term.
static bool run_difference(const ConvParams *params, Dataset *dataset, Dataset *copy,
                           const Context *context, Error *err) {
    if (!copy_main(dataset, copy, err))
        return false;
    Dataset *const terms[KERNEL_TERM_COUNT] = {dataset, copy};
    for (int term = 0; term < KERNEL_TERM_COUNT; term++) {
        if (!run_term(params, term, terms[term], context, err))
            return false;
        if (!load_main(terms[term], err))
            return false;
    }
    const Precision precision = context->precision;
    const int64_t real_count =
        array_get_byte_count(dataset_get_main(dataset)) / get_real_size(precision);
    void *result = dataset_get_main(dataset)->data;
    const void *subtrahend = dataset_get_main(copy)->data;
#pragma omp parallel for
    for (int64_t i = 0; i < real_count; i++)
        real_set(result, precision, i,
                 real_get(result, precision, i) - real_get(subtrahend, precision, i));
    return true;
}

// `copy` is scratch for the bank under the symmetric boundary.
static bool run_mixed_bank(const ConvParams *params, Dataset *dataset, Dataset *copy,
                           const Context *context, Error *err) {
    if (!copy_main(dataset, copy, err))
        return false;
    ConvParams symmetric_params = *params;
    symmetric_params.boundary = BOUNDARY_SYMMETRIC;
    if (!conv_run_dense(&symmetric_params, copy, context, err))
        return false;
    if (!conv_run_dense(params, dataset, context, err))
        return false;
    if (!load_main(copy, err))
        return false;
    if (!load_main(dataset, err))
        return false;
    const int64_t result_bytes =
        array_get_byte_count(dataset_get_main(dataset)) / params->kernel_count;
    for (int i = 0; i < params->kernel_count; i++)
        if (params->is_symmetric[i])
            memory_copy((char *)dataset_get_main(dataset)->data + i * result_bytes,
                        (char *)dataset_get_main(copy)->data + i * result_bytes, result_bytes);
    return true;
}

bool conv_run(const ConvParams *params, Dataset *dataset, const Context *context, Error *err) {
    Dataset copy = {};
    bool ok = false;
    if (params->is_symmetric)
        ok = run_mixed_bank(params, dataset, &copy, context, err);
    else if (!is_single_kernel_in_lines(params))
        ok = conv_run_dense(params, dataset, context, err);
    else if (kernel_lines_are_separable(&params->kernels->array))
        ok = run_term(params, 0, dataset, context, err);
    else
        ok = run_difference(params, dataset, &copy, context, err);
    dataset_free(&copy);
    return ok;
}
