#include "core/ops/deconv/deconv.h"

#include <math.h>
#include <stdio.h>

#include "core/data/dataset/auxiliary_arrays.h"
#include "core/machine.h"
#include "core/ops/conv/conv.h"
#include "core/ops/conv/problem.h"
#include "core/ops/deconv/tiles.h"
#include "core/ops/deconv/wiener.h"
#include "core/ops/kernels/named.h"

const char *const deconv_method_names[] = {"accelerated", "lucy", "wiener", nullptr};

// A measured kernel has some negative noise after background subtraction.
static bool normalize_kernel(const DeconvParams *params, double *weights, int64_t count,
                             bool *has_clipped, Error *err) {
    const double zero_sum_tolerance = 0.01, max_negative_ratio = 0.25;
    double positive_sum = 0, negative_sum = 0;
    for (int64_t i = 0; i < count; i++)
        positive_sum += fmax(weights[i], 0), negative_sum -= fmin(weights[i], 0);
    if (fabs(positive_sum - negative_sum) <= zero_sum_tolerance * (positive_sum + negative_sum))
        return fail(err, "%s sums to zero, so it leaves no brightness to restore",
                    params->kernel->name);
    const bool is_clipped = params->method != DECONV_WIENER && negative_sum > 0;
    if (is_clipped && negative_sum > max_negative_ratio * positive_sum)
        return fail(err, "%s has large negative weights; use --method wiener",
                    params->kernel->name);
    for (int64_t i = 0; i < count; i++)
        weights[i] = is_clipped ? fmax(weights[i], 0) / positive_sum
                                : weights[i] / (positive_sum - negative_sum);
    *has_clipped |= is_clipped;
    return true;
}

// The caller must call conv_problem_free on `problem`, even on failure.
static bool make_problem(const DeconvParams *params, const Dataset *dataset, const Context *context,
                         ConvProblem *problem, Error *err) {
    Operand kernel = *params->kernel;
    Array dense = {};
    *problem = (ConvProblem){};
    if (kernel.is_separable && !kernel_lines_multiply(&kernel.array, &dense, err))
        return false;
    kernel.array = kernel.is_separable ? dense : kernel.array;
    kernel.is_separable = false;
    bool ok = conv_problem_make(
        problem, &(ConvParams){&kernel, 1, CONV_SAME, .boundary = BOUNDARY_EDGE, .is_psf = true},
        dataset, context, err);
    array_free(&dense);
    if (ok && (problem->is_data_complex || problem->has_complex_kernels))
        return fail(err, "deconv takes real data, and a real kernel");
    if (ok && !shape_equal(&problem->shape, &dataset_get_main(dataset)->shape))
        return fail(err, "%s has more channels than it has", kernel.name);
    const int64_t tap_count = conv_count_elements(problem->box.taps);
    bool has_clipped = false;
    for (int64_t plane = 0; ok && plane < shape_get_element_count(&problem->kernel_batch); plane++)
        ok = normalize_kernel(params, problem->weights + plane * tap_count, tap_count, &has_clipped,
                              err);
    if (ok && has_clipped)
        context_log_warning(context, "the negative weights of %s count as 0", kernel.name);
    return ok;
}

Cost deconv_estimate_cost(const DeconvParams *params, const Dataset *dataset,
                          const Context *context) {
    enum {
        // passes over memory between the convolutions
        PASS_COUNT = 9,
        // the cost of the Wiener filter, in iterations
        WIENER_STEPS = 4
    };
    Context cpu_context = *context, gpu_context = *context;
    cpu_context.device = DEVICE_CPU, cpu_context.logs_warnings = false,
    gpu_context.device = DEVICE_CUDA;
    ConvProblem problem;
    Cost cost = {};
    if (make_problem(params, dataset, &cpu_context, &problem, &(Error){})) {
        const BlurShape shape = blur_shape_from_problem(&problem);
        const double step_count =
                         params->method == DECONV_WIENER ? WIENER_STEPS : params->iteration_count,
                     plane_count = (double)problem.box.in[0],
                     bytes = (double)conv_count_elements(problem.box.in) * 4 *
                             context_get_precision_factor(context);
        cost =
            (Cost){.cpu = step_count * (plane_count * blur_estimate_seconds(&shape, &cpu_context) +
                                        PASS_COUNT * bytes / machine.memory_bytes_per_second),
                   .cuda = step_count * (plane_count * blur_estimate_seconds(&shape, &gpu_context) +
                                         PASS_COUNT * bytes / machine.gpu_bytes_per_second),
                   .cuda_transfer = estimate_transfer_seconds(2 * bytes) +
                                    step_count * plane_count * machine.cuda_wait_seconds,
                   .cuda_setup = 0.05};
    }
    conv_problem_free(&problem);
    return cost;
}

static bool apply_wiener(const DeconvParams *params, const ConvProblem *problem, Dataset *dataset,
                         const Context *context, Error *err) {
    Operand filter = {.name = params->kernel->name};
    // A mirrored echo would precede its source, which a causal system cannot produce.
    const Boundary boundary =
        kernel_is_impulse_response(&params->kernel->array) ? BOUNDARY_EDGE : BOUNDARY_SYMMETRIC;
    const bool ok =
        wiener_build_kernel(problem, params->balance, &filter.array, err) &&
        conv_run_with_auxiliary_arrays(&(ConvParams){&filter, 1, CONV_SAME, .boundary = boundary},
                                       dataset, context, err);
    array_free(&filter.array);
    return ok;
}

bool deconv_run(const DeconvParams *params, Dataset *dataset, const Context *context, Error *err) {
    ConvProblem problem;
    const Axes axes = dataset_get_main(dataset)->axes;
    const bool ok =
        make_problem(params, dataset, context, &problem, err) &&
        (params->method == DECONV_WIENER
             ? apply_wiener(params, &problem, dataset, context, err)
             : deconv_run_tiled(params, &problem, context, dataset_get_main(dataset), err));
    conv_problem_free(&problem);
    if (!ok)
        return false;
    Array *data = dataset_get_main(dataset);
    snprintf(data->name, sizeof data->name, "data");
    data->axes = axes;
    dataset_mark_fractional(dataset);
    return true;
}
