// Moves the operands to the device, in a precision that meets the error bound, and runs the
// correlation.
#include "core/ops/xcorr/xcorr.h"

#include <stddef.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/axes/time_axis.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/data/dataset/tabulate.h"
#include "core/machine.h"
#include "core/ops/xcorr/background.h"
#include "core/ops/xcorr/flow.h"
#include "core/ops/xcorr/flow_mask.h"
#include "core/ops/xcorr/flow_units.h"
#include "core/ops/xcorr/overlap_peaks.h"
#include "core/ops/xcorr/peak_warnings.h"
#include "core/ops/xcorr/results.h"

const char *const normalization_names[] = {"none", "biased", "unbiased", "coeff",
                                           "zncc", "phat",   "pearson",  nullptr};

typedef struct {
    const XcorrParams *params;
    XcorrProblem problem;
    Dataset *dataset, result;
    Context context; // in the working precision
    DType dtype;     // of the operands on the device
    const char *a, *b;
    Array b_copy;
    MaskedOperand masked_operands[2]; // replace the operands if either has missing values
    Array filled[2];                  // likewise, for a displacement field
    bool has_missing_values;
    bool needs_double;
} Job;

static Precision choose_precision(const XcorrParams *params, const Pairs *pairs,
                                  Precision precision) {
    enum { MAX_SINGLE_PRECISION_TAPS = 1 << 14, MAX_OVERLAP_RATIO = 16 };
    double ratio = 1;
    for (int axis = 0; !params->flow.window && axis < AXES; axis++)
        ratio *= (double)min64(pairs->a[axis], pairs->b[axis]) /
                 (double)min64(count_axis_overlap(pairs, axis, 0),
                               count_axis_overlap(pairs, axis, pairs->out[axis] - 1));
    // Dividing by a weak bin or a short overlap amplifies rounding error, and a long sum
    // accumulates it.
    const bool needs_double =
        params->normalization == NORMALIZE_PHAT ||
        (params->normalization == NORMALIZE_UNBIASED && ratio > MAX_OVERLAP_RATIO) ||
        (params->method == METHOD_DIRECT && !params->flow.window &&
         xcorr_count_elements(pairs->b) > MAX_SINGLE_PRECISION_TAPS);
    return needs_double ? PRECISION_DOUBLE : precision;
}

static double estimate_seconds(Device device, const XcorrParams *params, const Pairs *pairs,
                               const Context *context) {
    const Context device_context = {.device = device,
                                    .thread_count = context->thread_count,
                                    .precision =
                                        choose_precision(params, pairs, context->precision)};
    if (params->flow.window) {
        const Flow flow =
            flow_make(&params->flow, pairs->a[1], pairs->a[2], params->method, &device_context);
        return flow_estimate_seconds(&flow, context_get_thread_count(context)) *
               (double)pairs->plane_count;
    }
    const double output_count = (double)(pairs->plane_count * xcorr_count_elements(pairs->out));
    const bool has_window_pass =
        (params->normalization == NORMALIZE_ZNCC || params->normalization == NORMALIZE_PEARSON) &&
        device == DEVICE_CPU;
    return xcorr_choose_method(pairs, params->method, params->normalization == NORMALIZE_PHAT,
                               &device_context)
               .seconds +
           (has_window_pass ? output_count * 4e-9 / context_get_thread_count(context) : 0);
}

Cost xcorr_estimate_cost(const XcorrParams *params, const Dataset *dataset,
                         const Context *context) {
    const double start_seconds = 0.03;
    XcorrProblem problem;
    Error ignored;
    if (!xcorr_problem_make(&problem, params, dataset, context, &ignored))
        return (Cost){};
    const Pairs *pairs = &problem.pairs;
    const int64_t transferred_count =
        array_get_element_count(dataset_get_main(dataset)) + array_get_element_count(problem.b) +
        (params->finds_peak ? 0 : pairs->plane_count * xcorr_count_elements(pairs->out));
    return (Cost){.cuda_setup = start_seconds,
                  .cpu = estimate_seconds(DEVICE_CPU, params, pairs, context),
                  .cuda = estimate_seconds(DEVICE_CUDA, params, pairs, context),
                  .cuda_transfer =
                      estimate_transfer_seconds((double)transferred_count * pairs->component_count *
                                                get_real_size(context->precision))};
}

static bool upload_masked_operands(Job *job, Error *err) {
    const Pairs *pairs = &job->problem.pairs;
    const Device device = job->context.device;
    Array *a = dataset_get_main(job->dataset);
    job->dtype = DTYPE_F64;
    const bool ok =
        array_load(a, err) &&
        masked_operand_make(&job->masked_operands[0], a, pairs->a_plane_count, device, err) &&
        masked_operand_make(&job->masked_operands[1], job->problem.b, pairs->b_plane_count, device,
                            err);
    job->a = job->masked_operands[0].at[MASKED_VALUES],
    job->b = job->masked_operands[1].at[MASKED_VALUES];
    return ok;
}

static Flow make_flow(const Job *job) {
    const Pairs *frames = &job->problem.pairs;
    return flow_make(&job->params->flow, frames->a[1], frames->a[2], job->params->method,
                     &job->context);
}

static bool upload_filled_frames(Job *job, Error *err) {
    const FlowGrid grid = make_flow(job).grid;
    const Context *context = &job->context;
    Array *a = dataset_get_main(job->dataset), *filled = job->filled;
    job->dtype = precision_get_real_dtype(context->precision);
    array_free(&filled[0]), array_free(&filled[1]);
    return array_load(a, err) &&
           frames_fill_missing(a, &grid, context->precision, &filled[0], err) &&
           frames_fill_missing(job->problem.b, &grid, context->precision, &filled[1], err) &&
           (job->a = array_move_to_device(&filled[0], job->dtype, context->device, err)) &&
           (job->b = array_move_to_device(&filled[1], job->dtype, context->device, err));
}

static bool upload_operands(Job *job, Error *err) {
    if (job->has_missing_values)
        return (job->params->flow.window ? upload_filled_frames : upload_masked_operands)(job, err);
    job->dtype = get_float_dtype(job->problem.pairs.component_count > 1, job->context.precision);
    job->a =
        array_move_to_device(dataset_get_main(job->dataset), job->dtype, job->context.device, err);
    array_free(&job->b_copy);
    job->b = job->a && job->params->other
                 ? array_copy_to_device(job->problem.b, job->dtype, job->context.device,
                                        &job->b_copy, err)
                 : job->a;
    return job->b != nullptr;
}

static bool find_peaks(const Job *job, Correlator *correlator, SurfacePeak *peaks, Error *err) {
    if (!correlator->kernels->find_peaks(&correlator->surfaces, false, peaks, &correlator->work,
                                         err))
        return false;
    if (job->params->normalization != NORMALIZE_PEARSON)
        return true;
    if (!xcorr_resolve_ambiguous_peaks(correlator, peaks, err))
        return false;
    if (!job->params->is_default_normalization)
        return true;
    if (!xcorr_select_inverted_peaks(correlator, peaks, err))
        return false;
    if (!xcorr_correct_background_bias(correlator, peaks, err))
        return false;
    return job->has_missing_values || xcorr_fall_back_to_coeff(correlator, peaks, err);
}

static bool tabulate_peaks(Job *job, Correlator *correlator, Error *err) {
    SurfacePeak *peaks = memory_alloc(job->problem.pairs.plane_count, sizeof *peaks, err);
    if (!peaks)
        return false;
    bool ok = find_peaks(job, correlator, peaks, err);
    if (ok)
        ok = xcorr_warn_about_peaks(job->params, &job->problem, correlator, peaks, err);
    if (ok)
        ok = xcorr_add_peaks(&job->result, &job->problem, peaks,
                             dataset_get_sample_axis(job->dataset), err);
    memory_free(peaks);
    return ok;
}

static bool correlate_operands(Job *job, Error *err) {
    const XcorrParams *params = job->params;
    const Pairs *pairs = &job->problem.pairs;
    Correlator correlator =
        correlator_make(pairs, params->normalization, params->method, &job->context);
    Array out = {.dtype = job->dtype,
                 .shape = {2, {pairs->plane_count, xcorr_count_elements(pairs->out)}}};
    correlator.is_peak_search = params->finds_peak;
    correlator.masked_operands = job->has_missing_values ? job->masked_operands : nullptr;
    correlator.method.sections.fmin = params->fmin, correlator.method.sections.fmax = params->fmax;
    correlator.surfaces.a = job->a, correlator.surfaces.b = job->b;
    correlator.surfaces.out = array_alloc_on(&out, job->context.device, err);
    const bool ok =
        correlator.surfaces.out && correlator_run(&correlator, &job->needs_double, err) &&
        (job->needs_double ||
         (params->finds_peak ? tabulate_peaks(job, &correlator, err)
                             : xcorr_add_surfaces(&job->result, params, &job->problem, &out, err)));
    correlator_free(&correlator);
    array_free(&out);
    return ok;
}

// Returns the axes of the input, extended by the batch axes of B.
static Axes get_broadcast_axes(const Job *job) {
    Shape shape = job->problem.pairs.batch;
    shape.ndim += job->problem.dims;
    return broadcast_axes(dataset_get_main(job->dataset), &shape, job->problem.dims);
}

// B may start a fraction of a pixel after A. `offsets` count from the last axis.
static void add_origin_offsets(const double *offsets, FlowVector *vectors, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        vectors[i].motion[0] += offsets[1];
        vectors[i].motion[1] += offsets[0];
    }
}

static bool measure_flow(Job *job, Error *err) {
    const Pairs *frames = &job->problem.pairs;
    const FlowParams *params = &job->params->flow;
    Flow flow = make_flow(job);
    const int64_t vectors_per_plane = flow.grid.row_count * flow.grid.column_count,
                  bytes = xcorr_count_elements(frames->a) * dtype_get_size(job->dtype);
    FlowVector *vectors =
        memory_alloc(multiply_sizes(frames->plane_count, vectors_per_plane), sizeof *vectors, err);
    bool *masked = vectors ? memory_alloc(vectors_per_plane, sizeof *masked, err) : nullptr,
         ok = masked != nullptr;
    flow.progress =
        progress_open(frames->plane_count * vectors_per_plane * flow.pass_count, "windows");
    flow.masked = masked, job->needs_double = false;
    for (int64_t plane = 0; ok && !job->needs_double && plane < frames->plane_count; plane++) {
        const int64_t a_plane = get_a_plane(frames, plane), b_plane = get_b_plane(frames, plane);
        memset(masked, 0, vectors_per_plane * sizeof *masked);
        frames_mark_windows(dataset_get_main(job->dataset), a_plane, &flow.grid, masked);
        frames_mark_windows(job->problem.b, b_plane, &flow.grid, masked);
        ok = flow_run(&flow, job->a + a_plane * bytes, job->b + b_plane * bytes,
                      vectors + plane * vectors_per_plane, &job->needs_double, err);
    }
    if (ok && !job->needs_double && job->params->other_offsets)
        add_origin_offsets(job->params->other_offsets, vectors,
                           frames->plane_count * vectors_per_plane);
    const Axes axes = get_broadcast_axes(job);
    if (ok && !job->needs_double)
        ok = params->is_grid_output ? flow_add_grids(&job->result, params, &flow.grid,
                                                     frames->batch, &axes, vectors, err)
                                    : xcorr_add_vectors(&job->result, params, &flow.grid,
                                                        frames->plane_count, vectors, err);
    progress_close(flow.progress);
    memory_free(vectors), memory_free(masked);
    flow_free(&flow);
    return ok;
}

static bool run_job(Job *job, Error *err) {
    return upload_operands(job, err) &&
           (job->params->flow.window ? measure_flow : correlate_operands)(job, err);
}

static void install_result(Job *job) {
    Dataset *dataset = job->dataset;
    dataset_get_main(dataset)->axes = get_broadcast_axes(job);
    dataset_replace(dataset, &job->result);
    if (!dataset->kind)
        dataset_clear_file_metadata(dataset);
    else if (dataset->kind->assign_axes)
        dataset->kind->assign_axes(dataset);
}

bool xcorr_run(const XcorrParams *params, Dataset *dataset, const Context *context, Error *err) {
    Job job = {.params = params, .dataset = dataset, .context = *context};
    if (!xcorr_problem_make(&job.problem, params, dataset, context, err))
        return false;
    const Pairs *pairs = &job.problem.pairs;
    job.has_missing_values =
        dataset_get_main(dataset)->has_missing_values || job.problem.b->has_missing_values;
    // Masked sums of squares suffer cancellation, which leaves few significant digits in a float.
    job.context.precision = job.has_missing_values && !params->flow.window
                                ? PRECISION_DOUBLE
                                : choose_precision(params, pairs, context->precision);
    bool ok = run_job(&job, err);
    if (ok && job.needs_double) {
        context_log_method(
            context, "the data's range is too much for single precision: starting again in double");
        job.context.precision = PRECISION_DOUBLE;
        ok = run_job(&job, err);
    }
    array_free(&job.b_copy);
    masked_operand_free(&job.masked_operands[0]), masked_operand_free(&job.masked_operands[1]);
    if (ok && !job.result.column_count && !params->flow.window &&
        job.context.precision != context->precision)
        ok = array_cast(dataset_get_main(&job.result),
                        pairs->component_count > 1 ? DTYPE_C64 : DTYPE_F32, err);
    if (ok && job.result.column_count)
        ok = xcorr_add_lengths(&job.result, &dataset_get_main(dataset)->axes, job.problem.dims,
                               err) &&
             flow_add_velocities(&job.result, &params->flow, &dataset_get_main(dataset)->axes,
                                 err) &&
             table_separate_segments(&job.result, dataset, pairs->batch, err);
    if (ok && job.result.kind == &xcorr_flow_result && context->usage == USE_FIGURE)
        ok = dataset_adopt(&job.result, "frame",
                           job.has_missing_values ? job.filled : dataset_get_main(dataset), err);
    if (ok)
        install_result(&job);
    dataset_free(&job.result);
    array_free(&job.filled[0]), array_free(&job.filled[1]);
    return ok;
}
