// Welch's method. The kernels add up the power of a few frames, and a reduction adds those sums.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/data/axes/time_axis.h"
#include "core/data/axes/time_frequency.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/reduce/reducer.h"
#include "core/ops/stft/frames.h"
#include "core/ops/stft/stft.h"

Cost spectrum_estimate_cost(const SpectrumParams *params, const Dataset *dataset,
                            const Context *context) {
    Context cost_context = *context;
    cost_context.is_consumed = true;
    if (params->window)
        return frames_estimate_cost(2, 1, dataset, &cost_context);
    cost_context.thread_count =
        (int)min64(context_get_thread_count(context), max64(1, dataset_get_row_count(dataset)));
    // One long FFT is single-threaded and exceeds the cache.
    return frames_estimate_cost(8, 1, dataset, &cost_context);
}

// Returns the taper's equivalent noise bandwidth, in bins.
static double compute_noise_bandwidth(Taper taper, int64_t window) {
    // These cosine sums are exact for five or more points.
    const int64_t point_count = min64(window, 64);
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < point_count; i++)
        sum += taper_evaluate(taper, point_count, i),
            squares += pow(taper_evaluate(taper, point_count, i), 2);
    return (double)point_count * squares / (sum * sum);
}

// Fills `freq`, and `gains` with the factor that converts each bin's power sum to a density or a
// squared amplitude.
static bool list_bins(const SpectrumParams *params, const Framing *framing, double rate,
                      Array *freq, Array *gains, Error *err) {
    const double window = (double)framing->window;
    const bool is_density = params->values == SPECTRUM_DENSITY;
    const double gain =
        (is_density ? window / rate / compute_noise_bandwidth(params->taper, framing->window) : 1) /
        (double)framing->frame_count;
    *gains = (Array){.dtype = DTYPE_F64, .shape = freq->shape};
    if (!array_alloc(freq, err) || !array_alloc(gains, err))
        return false;
    for (int64_t row = 0; row < array_get_element_count(freq); row++) {
        const bool has_mirror = !framing->is_complex && row > 0 && 2 * row < framing->window;
        ((double *)freq->data)[row] = (double)(framing->first_bin + row) * rate / window;
        ((double *)gains->data)[row] = gain * (!has_mirror ? 1 : is_density ? 2 : 4);
    }
    return true;
}

static void assign_axes(const SpectrumParams *params, const Axes *signal, const Axis *time,
                        Dataset *result) {
    const Axis freq = make_frequency_axis(time, COORDINATES_EXPLICIT);
    Axes *freq_axes = &result->arrays[0].axes, *axes = &dataset_get_main(result)->axes;
    *freq_axes = (Axes){1, {freq}, {0}};
    unit_set(freq_axes->values.unit, freq.unit);
    *axes = *signal;
    axes->items[axes->ndim - 1] = freq;
    const bool is_density = params->values == SPECTRUM_DENSITY;
    axes->values =
        make_value_axis(&signal->values, is_density ? QUANTITY_POWER : QUANTITY_MAGNITUDE);
    if (!is_density || !time->unit[0])
        return;
    char unit[3 * MAX_UNIT];
    const char *square = axes->values.unit;
    if (strcmp(freq.unit, "Hz") == 0)
        snprintf(unit, sizeof unit, "%s/Hz", square[0] ? square : "1");
    else
        snprintf(unit, sizeof unit, "%s%s%s", square, square[0] ? " " : "", time->unit);
    unit_set(axes->values.unit,
             strlen(unit) < MAX_UNIT && (square[0] || !signal->values.unit[0]) ? unit : "");
}

// Writes to `data` the power summed over all frames, in double precision.
static bool sum_power(const FramesRequest *request, Dataset *dataset, const Context *context,
                      Array *data, Error *err) {
    Array sums = {.dtype = precision_get_real_dtype(context->precision), .shape = data->shape};
    const int64_t column_count =
        ceil_div(request->analysis.framing.frame_count, request->analysis.frames_per_column);
    sums.shape.size[sums.shape.ndim++] = column_count;
    Reducer reducer = {.statistic = STATISTIC_SUM, .context = *context};
    reducer.context.precision = PRECISION_DOUBLE;
    const bool ok =
        frames_attach(request, dataset, context, &sums, err) &&
        reducer_add(&reducer, &sums, (Lines){array_get_element_count(data), column_count, 1}, err);
    if (ok) {
        Array total = reducer_move_result(&reducer.result, data->shape);
        array_move_elements(data, &total);
    }
    reducer_free(&reducer);
    array_free(&sums);
    return ok;
}

bool spectrum_run(const SpectrumParams *params, Dataset *dataset, const Context *context,
                  Error *err) {
    enum { MAX_FRAMES_PER_COLUMN = 16, SUMMED_POINTS = 1 << 16 };
    if (!array_resolve_length(dataset_get_main(dataset), err))
        return false;
    const Array signal = *dataset_get_main(dataset);
    const int64_t sample_count = shape_get_last_size(&signal.shape),
                  window = params->window ? params->window : sample_count;
    if (!require_window(dataset, window, err))
        return false;
    const int64_t hop = window - window / 2, frame_count = (sample_count - window) / hop + 1;
    const bool is_complex = dtype_is_complex(signal.dtype);
    const FramesRequest request = {
        .analysis = {.framing = {sample_count, window, hop, 0, frame_count, is_complex,
                                 .first_bin = is_complex ? -(window / 2) : 0},
                     .removes_mean = true,
                     .frames_per_column =
                         max64(1, min64(frame_count,
                                        min64(MAX_FRAMES_PER_COLUMN, SUMMED_POINTS / window))),
                     .values = VALUES_POWER},
        .taper = params->taper,
        .taper_sum = 1};
    const Framing *framing = &request.analysis.framing;
    const Axis time = dataset_make_signal_axis(dataset);
    Shape shape = signal.shape;
    shape.size[shape.ndim - 1] = framing_count_bins(framing);
    Dataset result = {.main_index = 1};
    Variable gains = {.name = "g", .view = view_from_axis(&shape, shape.ndim - 1)};
    bool ok =
        dataset_add(&result, "freq", DTYPE_F64, (Shape){1, {shape_get_last_size(&shape)}}, err) &&
        dataset_add(&result, "data", DTYPE_F64, shape, err) &&
        sum_power(&request, dataset, context, dataset_get_main(&result), err) &&
        list_bins(params, framing, axis_get_rate(&time), result.arrays, &gains.array, err);
    if (!ok)
        array_free(&gains.array);
    const char *formula = params->values == SPECTRUM_DENSITY ? "a*g" : "sqrt(a*g)";
    ok = ok && array_evaluate(dataset_get_main(&result), &(Formula){formula, &gains, 1, true},
                              context, err);
    if (ok) {
        assign_axes(params, &signal.axes, &time, &result);
        dataset_replace(dataset, &result);
        dataset_clear_file_metadata(dataset);
    }
    dataset_free(&result);
    return ok;
}
