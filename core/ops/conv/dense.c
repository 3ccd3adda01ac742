// Chooses between convolving the entire array at once and convolving it lazily in tiles.
#include "core/ops/conv/dense.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/lazy/executor.h"
#include "core/device_memory.h"
#include "core/machine.h"
#include "core/ops/conv/axes.h"
#include "core/ops/conv/local.h"

enum {
    MAX_LOADED_STREAM_LENGTH = 1 << 18, // samples per channel
    LARGE_RESULT_BYTES = 32 << 20,
};

static double estimate_seconds(Device device, const ConvProblem *problem, const Context *context) {
    Context device_context = *context;
    device_context.device = device;
    const ConvFilters filters = conv_problem_get_filters(problem, 0);
    ConvPlan plan;
    Error ignored;
    const double plan_seconds =
        conv_plan_choose(&plan, &filters, &device_context, &ignored) ? plan.seconds : 0;
    conv_plan_destroy(&plan);
    return plan_seconds * (double)problem->box.out[0] / (double)filters.box.out[0];
}

// Returns a zero cost for an invalid problem or a stream of unknown length, so that neither
// initializes a GPU.
Cost conv_estimate_dense(const ConvParams *params, const Dataset *dataset, const Context *context) {
    const double start_seconds = 0.03;
    Cost cost = {};
    ConvProblem problem;
    Error ignored;
    if (conv_problem_make(&problem, params, dataset, context, &ignored) &&
        shape_get_element_count(&problem.shape) > 0) {
        const double element_count =
            (double)conv_count_elements(problem.box.in) +
            (context->is_consumed
                 ? 0
                 : problem.filter_count * (double)conv_count_elements(problem.box.out));
        cost.cpu = estimate_seconds(DEVICE_CPU, &problem, context);
        cost.cuda_setup = start_seconds;
        cost.cuda = estimate_seconds(DEVICE_CUDA, &problem, context);
        cost.cuda_transfer =
            estimate_transfer_seconds(element_count * get_real_size(context->precision));
    }
    conv_problem_free(&problem);
    return cost;
}

static bool fits_in_memory(const ConvProblem *problem, const Array *input, const Context *context) {
    const DType dtype = precision_get_real_dtype(context->precision);
    const double input_bytes = (double)conv_count_elements(problem->box.in) * dtype_get_size(dtype);
    const double output_bytes = (double)conv_count_elements(problem->box.out) *
                                problem->filter_count * dtype_get_size(dtype);
    const bool is_complex = problem->is_data_complex || problem->has_complex_kernels;
    const bool is_on_device =
        !input->producer && array_get_device(input) == context->device && input->dtype == dtype;
    // Counts the intermediate arrays of a separable kernel. The factor 1.25 allows for FFT blocks.
    const double intermediate_bytes =
        fmin(problem->dims - 1, 2) * fmax(input_bytes, output_bytes / problem->filter_count);
    const double device_bytes =
        (!is_on_device * input_bytes + output_bytes + intermediate_bytes) * 1.25;
    // The host converts the input, and splits and joins complex values.
    double host_bytes = is_complex ? 2 * (input_bytes + output_bytes) : 0;
    if (context->device == DEVICE_CPU)
        host_bytes = device_bytes + host_bytes / 2;
    else if (input->dtype != dtype)
        host_bytes += input_bytes;
    return array_get_element_count(input) >= 0 && shape_get_element_count(&problem->shape) > 0 &&
           host_bytes <= (double)memory_get_available_bytes() &&
           device_bytes <= (double)device_get_available_bytes(context->device);
}

// Returns the number of direct passes, or 0 for the FFT method.
static int count_passes(const ConvProblem *problem, const Context *context) {
    const ConvFilters filters = conv_problem_get_filters(problem, 0);
    ConvPlan plan;
    Error ignored;
    const int count = conv_plan_choose(&plan, &filters, context, &ignored) && plan.passes
                          ? plan.passes->count
                          : 0;
    conv_plan_destroy(&plan);
    return count;
}

// On the CPU, the page faults of new memory take longer than a small kernel. Tiles reuse their
// buffers.
static bool benefits_from_tiling(const ConvProblem *problem, const Array *input,
                                 const Context *context) {
    const DType dtype = precision_get_real_dtype(context->precision);
    if (context->device != DEVICE_CPU || problem->filter_count > 1 || problem->is_data_complex ||
        shape_get_element_count(&problem->shape) < LARGE_RESULT_BYTES / dtype_get_size(dtype))
        return false;
    const int pass_count = count_passes(problem, context);
    return pass_count > 2 || (pass_count && (!input->data || input->dtype != dtype));
}

// Returns whether `input` is a signal that is convolved as it is read.
static bool is_streamed(const ConvParams *params, const Array *input, const Context *context) {
    const int64_t length = shape_get_last_size(&input->shape);
    const int dims = context->dims ? context->dims : axes_count_operation_dims(&input->axes);
    const bool is_signal = array_is_stream(input) || (input->producer && input->shape.ndim == 1);
    return is_signal && dims == 1 && params->boundary != BOUNDARY_PERIODIC &&
           (length == UNKNOWN_LENGTH || length > MAX_LOADED_STREAM_LENGTH);
}

// Replaces `array` with the result, and takes ownership of `problem->weights`.
static bool convolve_array(ConvProblem *problem, Array *array, bool is_lazy, const Context *context,
                           Error *err) {
    LocalOperator *local = conv_create_local(problem, array, is_lazy, context, err);
    if (!local)
        return false;
    if (!is_lazy)
        return executor_run_untiled(local, array, err);
    context_log_method(context, "in tiles, as the result is read");
    return executor_attach(local, array, err);
}

static bool replace_with_result(ConvProblem *problem, const ConvParams *params, Dataset *dataset,
                                const Context *context, Error *err) {
    Array *input = dataset_get_main(dataset);
    const Axes axes = conv_get_result_axes(problem, params, dataset);
    const bool is_lazy = is_streamed(params, input, context) ||
                         !fits_in_memory(problem, input, context) ||
                         benefits_from_tiling(problem, input, context);
    Array data = array_move(input);
    Dataset result = {};
    Array *adopted = convolve_array(problem, &data, is_lazy, context, err)
                         ? dataset_adopt(&result, "data", &data, err)
                         : nullptr;
    array_free(&data);
    if (!adopted)
        return false;
    adopted->axes = axes;
    dataset_replace(dataset, &result);
    return true;
}

bool conv_run_dense(const ConvParams *params, Dataset *dataset, const Context *context,
                    Error *err) {
    Array *input = dataset_get_main(dataset);
    if (!is_streamed(params, input, context) && !array_resolve_length(input, err))
        return false;
    ConvProblem problem;
    const bool ok = conv_problem_make(&problem, params, dataset, context, err) &&
                    replace_with_result(&problem, params, dataset, context, err);
    conv_problem_free(&problem);
    return ok;
}
