#include "core/ops/conv/problem.h"

#include <stddef.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"

static bool broadcast_kernel(ConvProblem *problem, const ConvParams *params, const Operand *kernel,
                             const Shape *data, Error *err) {
    const Shape *shape = &kernel->array.shape;
    for (int reverse_index = 0; reverse_index < problem->dims; reverse_index++) {
        const int64_t tap_count = shape_get_size_from_end(shape, reverse_index),
                      length = shape_get_size_from_end(data, reverse_index);
        if (params->mode != CONV_SAME &&
            tap_count != shape_get_size_from_end(&params->kernels->array.shape, reverse_index))
            return fail(err,
                        "%s is %s and %s is %s, so their results differ in size; use --mode same",
                        params->kernels->name, format_shape(&params->kernels->array.shape).text,
                        kernel->name, format_shape(shape).text);
        if (params->mode == CONV_VALID && length != UNKNOWN_LENGTH &&
            problem->box.taps[LAST_AXIS - reverse_index] > length)
            return fail(err,
                        "nothing is valid: its shape is %s, and %s is %s; use --mode same or full",
                        format_shape(data).text, kernel->name, format_shape(shape).text);
    }
    Shape *batch = &problem->kernel_batch;
    for (int axis = 0; axis < batch->ndim; axis++) {
        const int64_t size = shape_get_size_from_end(shape, problem->dims + batch->ndim - 1 - axis);
        if (!broadcast_size(&batch->size[axis], size) ||
            !broadcast_size(&problem->out_batch.size[axis], size))
            return fail(
                err, "its shape is %s and %s is %s: the axes before the last %d do not broadcast",
                format_shape(data).text, kernel->name, format_shape(shape).text, problem->dims);
    }
    problem->has_complex_kernels |= dtype_is_complex(kernel->array.dtype);
    return true;
}

static void set_extents(ConvProblem *problem, const ConvParams *params, const Shape *data) {
    ConvBox *box = &problem->box;
    Shape *shape = &problem->shape;
    if (params->kernel_count > 1)
        shape->size[shape->ndim++] = params->kernel_count;
    for (int axis = problem->is_data_complex; axis < problem->out_batch.ndim; axis++)
        shape->size[shape->ndim++] = problem->out_batch.size[axis];
    box->in[0] = shape_get_element_count(&problem->in_batch);
    box->out[0] = shape_get_element_count(&problem->out_batch);
    for (int axis = CONV_AXES - problem->dims; axis < CONV_AXES; axis++) {
        const int64_t halo = box->taps[axis] - 1;
        box->in[axis] = shape_get_size_from_end(data, LAST_AXIS - axis);
        box->origin[axis] = -problem->history[axis];
        box->out[axis] = box->in[axis];
        if (params->mode == CONV_FULL) {
            box->origin[axis] = -halo;
            box->out[axis] += halo;
        } else if (params->mode == CONV_VALID) {
            box->origin[axis] = 0;
            box->out[axis] -= halo;
        }
        shape->size[shape->ndim++] =
            box->in[axis] == UNKNOWN_LENGTH ? UNKNOWN_LENGTH : box->out[axis];
    }
}

bool conv_problem_make(ConvProblem *problem, const ConvParams *params, const Dataset *dataset,
                       const Context *context, Error *err) {
    const Array *data = dataset_get_main(dataset);
    *problem = (ConvProblem){
        .box = {{1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, {0}, params->boundary},
        .method = params->method,
        .is_data_complex = dtype_is_complex(data->dtype)};
    if (!dataset_require_plain(dataset, err) ||
        !dataset_resolve_dims(dataset, context->dims, CONV_MAX_DIMS, &problem->dims, err))
        return false;
    int ndim = data->shape.ndim;
    for (int i = 0; i < params->kernel_count; i++)
        ndim = (int)max64(ndim, params->kernels[i].array.shape.ndim);
    if (ndim + (params->kernel_count > 1) > MAX_DIMS)
        return fail(err, "%d axes are too many: the result can have %d", ndim, MAX_DIMS);
    const int batch_ndim = ndim - problem->dims + problem->is_data_complex;
    problem->in_batch.ndim = problem->kernel_batch.ndim = batch_ndim;
    for (int axis = 0; axis < batch_ndim; axis++) {
        problem->in_batch.size[axis] =
            axis < problem->is_data_complex
                ? 2
                : shape_get_size_from_end(&data->shape, problem->dims + batch_ndim - 1 - axis);
        problem->kernel_batch.size[axis] = 1;
    }
    problem->out_batch = problem->in_batch;
    conv_choose_taps(problem, params, &data->shape);
    for (int i = 0; i < params->kernel_count; i++)
        if (!broadcast_kernel(problem, params, &params->kernels[i], &data->shape, err))
            return false;
    set_extents(problem, params, &data->shape);

    problem->filter_count = params->kernel_count * (problem->has_complex_kernels ? 2 : 1);
    int64_t count =
        multiply_sizes(shape_get_element_count(&problem->kernel_batch), problem->filter_count);
    for (int axis = 0; axis < CONV_AXES; axis++)
        count = multiply_sizes(count, problem->box.taps[axis]);
    problem->weights = memory_alloc_zeroed(count, sizeof(double), err);
    if (!problem->weights)
        return false;
    return conv_fill_weights(problem, params, err);
}

void conv_problem_free(ConvProblem *problem) {
    memory_free(problem->weights);
    problem->weights = nullptr;
}

ConvFilters conv_problem_get_filters(const ConvProblem *problem, int64_t kernel_plane) {
    ConvFilters filters = {.box = problem->box,
                           .filter_count = problem->filter_count,
                           .weights = problem->weights + kernel_plane * problem->filter_count *
                                                             conv_count_elements(problem->box.taps),
                           .method = problem->method};
    if (shape_get_element_count(&problem->kernel_batch) > 1)
        filters.box.in[0] = filters.box.out[0] = 1;
    return filters;
}
