#include "core/ops/coherence/coherence.h"

#include <inttypes.h>

#include "core/base/memory.h"
#include "core/data/array/broadcast.h"
#include "core/data/array/reals.h"
#include "core/data/axes/time_axis.h"
#include "core/data/axes/time_frequency.h"
#include "core/data/statistics/red_noise.h"
#include "core/machine.h"
#include "core/ops/coherence/smoother.h"
#include "core/ops/coherence/surrogates.h"
#include "core/ops/cwt/cone.h"

enum { MIN_SAMPLES = 16 };

static Shape get_source_shape(const Dataset *dataset) {
    return time_frequency_get_source_shape(dataset, "coherence", false);
}

static void assign_axes(Dataset *dataset) {
    const ValueAxis *signal = &dataset->source.axes.values;
    TimeFrequency layout = {"phase", make_value_axis(signal, QUANTITY_PHASE),
                            COORDINATES_LOGARITHMIC, transform_get_count(dataset, "step"), false};
    time_frequency_assign_axes(dataset, &layout);
    layout.name = "coherence", layout.values = make_value_axis(signal, QUANTITY_COHERENCE);
    time_frequency_assign_axes(dataset, &layout);
}

static void update_after_cut(Dataset *dataset) {
    time_frequency_update_after_cut(dataset, transform_get_count(dataset, "step"), false);
}

const ResultKind coherence_result = {.name = "coherence",
                                     .is_searchable = true,
                                     .get_source_shape = get_source_shape,
                                     .assign_axes = assign_axes,
                                     .update_after_cut = update_after_cut};

static bool choose_rows(const CoherenceParams *params, const Dataset *dataset, CwtRows *rows,
                        Error *err) {
    const int64_t sample_count = shape_get_last_size(&dataset_get_main(dataset)->shape);
    const CwtParams transform =
        coherence_make_cwt_params(params->voices, params->fmin, params->fmax);
    if (sample_count < MIN_SAMPLES)
        return fail(err, "the two share %" PRId64 " samples, and coherence needs %d", sample_count,
                    MIN_SAMPLES);
    return cwt_rows_choose(rows, &transform, sample_count, dataset_get_signal_rate(dataset), err);
}

Cost coherence_estimate_cost(const CoherenceParams *params, const Dataset *dataset,
                             const Context *context) {
    CwtRows rows;
    if (!choose_rows(params, dataset, &rows, &(Error){}))
        return (Cost){};
    const double sample_count = (double)max64(array_get_element_count(dataset_get_main(dataset)),
                                              array_get_element_count(params->other));
    const double surrogate_count = params->significance > 0 ? (double)params->surrogates : 0;
    const double filtered_count = sample_count * fmin((double)params->voices * 4, rows.count) *
                                  (context_get_precision_factor(context) + surrogate_count);
    const double value_count =
        sample_count * rows.count / (double)params->step * context_get_precision_factor(context);
    return (Cost){
        .cpu = (filtered_count * 20e-9 + value_count * 6e-9) / context_get_thread_count(context),
        .cuda = filtered_count * 40e-12 + value_count * 10e-12,
        .cuda_transfer = estimate_transfer_seconds(8 * sample_count * (1 + surrogate_count)),
        .cuda_setup = 0.03};
}

static bool broadcast_operands(const Array *a, const Array *b, BatchShapes *batches, Error *err) {
    if (dtype_is_complex(a->dtype) || dtype_is_complex(b->dtype))
        return fail(err, "coherence takes real signals");
    if (!broadcast_batches(&a->shape, 1, &b->shape, 1, batches))
        return fail(err,
                    "its channels, %s, do not pair with the other's, %s; pick some with "
                    "--channel and --with-channel",
                    format_shape(&a->shape).text, format_shape(&b->shape).text);
    return shape_get_element_count(&batches->result) > 0 || fail(err, "it holds no channel");
}

// Centers each channel and scales it to [-1, 1], so that its products neither overflow nor
// underflow. Coherence is invariant to offset and scale. Writes the lag-1 autocorrelations to
// `lags` with stride 2.
static bool standardize_signal(const Array *signal, const Shape *signal_batch_shape,
                               const Shape *batch_shape, Precision precision, Array *out,
                               double *lags, Error *err) {
    const int64_t sample_count = shape_get_last_size(&signal->shape);
    Array converted = {.dtype = DTYPE_F64, .shape = signal->shape};
    *out = (Array){.dtype = precision_get_real_dtype(precision), .shape = *batch_shape};
    out->shape.size[out->shape.ndim++] = sample_count;
    if (!array_alloc(out, err) ||
        (dtype_is_integer(signal->dtype) && !array_alloc(&converted, err)))
        return false;
    if (converted.data)
        dtype_convert(converted.data, DTYPE_F64, signal->data, signal->dtype,
                      array_get_element_count(signal)),
            signal = &converted;
#pragma omp parallel for if (shape_get_element_count(batch_shape) > 1)
    for (int64_t plane = 0; plane < shape_get_element_count(batch_shape); plane++) {
        const int64_t channel = broadcast_get_operand_plane(batch_shape, signal_batch_shape, plane);
        const RedNoise noise = red_noise_fit(signal, channel);
        const double gain = noise.max_deviation > 0 ? 1 / noise.max_deviation : 0;
        const Precision source_precision = dtype_get_precision(signal->dtype);
        for (int64_t i = 0; i < sample_count; i++)
            real_set(out->data, precision, plane * sample_count + i,
                     (real_get(signal->data, source_precision, channel * sample_count + i) -
                      noise.mean[0]) *
                         gain);
        lags[2 * plane] = noise.lag1;
    }
    array_free(&converted);
    return true;
}

static bool add_significance(const CoherenceParams *params, const CwtRows *rows,
                             int64_t sample_count, const double *lags, const Context *context,
                             Dataset *result, Error *err) {
    if ((double)sample_count * (double)params->surrogates > 0x1p30)
        return fail(err, "its surrogates would hold more than 2^30 samples; give fewer "
                         "--surrogates, or lower the rate with resample");
    Shape shape = dataset_get_main(result)->shape;
    shape.ndim--;
    Array *levels = dataset_alloc(result, "significance", DTYPE_F64, shape, err);
    bool ok = levels != nullptr;
    for (int64_t plane = 0; ok && plane < shape_get_element_count(&shape) / rows->count; plane++) {
        const SurrogateRequest request = {rows,
                                          sample_count,
                                          params->surrogates,
                                          {lags[2 * plane], lags[2 * plane + 1]},
                                          params->significance,
                                          (uint64_t)params->seed};
        context_log_method(context, "lag-1 autocorrelations: %.6g and %.6g", request.lag1[0],
                           request.lag1[1]);
        ok = surrogates_measure(&request, context, (double *)levels->data + plane * rows->count,
                                err);
    }
    return ok;
}

static json_t *describe_transform(const CoherenceParams *params, int64_t sample_count) {
    json_t *transform = json_pack("{sI sI sI}", "voices", (json_int_t)params->voices, "step",
                                  (json_int_t)params->step, "samples", (json_int_t)sample_count);
    if (params->significance > 0)
        json_object_update_new(
            transform, json_pack("{sf sI sI}", "significance", params->significance, "surrogates",
                                 (json_int_t)params->surrogates, "seed", (json_int_t)params->seed));
    return transform;
}

bool coherence_run(const CoherenceParams *params, Dataset *dataset, const Context *context,
                   Error *err) {
    Array *input = dataset_get_main(dataset), signals[2] = {};
    const int64_t sample_count = shape_get_last_size(&input->shape);
    BatchShapes batches;
    CwtRows rows;
    if (!choose_rows(params, dataset, &rows, err) ||
        !broadcast_operands(input, params->other, &batches, err) || !array_load(input, err))
        return false;
    const Shape batch_shape = batches.result;
    CwtParams transform = coherence_make_cwt_params(params->voices, params->fmin, params->fmax);
    transform.step = params->step;
    Dataset result = dataset_from_kind(&coherence_result, describe_transform(params, sample_count));
    result.main_index = 2;
    double *lags = memory_alloc(shape_get_element_count(&batch_shape), 2 * sizeof *lags, err);
    const bool ok =
        lags &&
        standardize_signal(input, &batches.a, &batch_shape, context->precision, &signals[0], lags,
                           err) &&
        standardize_signal(params->other, &batches.b, &batch_shape, context->precision, &signals[1],
                           lags + 1, err) &&
        cwt_add_frequencies(&result, &transform, &rows, sample_count,
                            dataset_get_signal_rate(dataset), err) &&
        dataset_add(&result, "coherence", DTYPE_F32, batch_shape, err) &&
        dataset_add(&result, "phase", DTYPE_F32, batch_shape, err) &&
        smoother_attach(signals, &rows, params->step, context, dataset_get_main(&result),
                        dataset_find(&result, "phase"), err) &&
        (params->significance == 0 ||
         add_significance(params, &rows, sample_count, lags, context, &result, err));
    if (ok) {
        input->axes = broadcast_axes(input, &signals[0].shape, 1);
        dataset_replace(dataset, &result);
        time_frequency_record_spacing(dataset);
        assign_axes(dataset);
    }
    array_free(&signals[0]), array_free(&signals[1]);
    memory_free(lags);
    dataset_free(&result);
    return ok;
}
