#include "core/ops/stft/stft.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/data/axes/time_axis.h"
#include "core/data/axes/time_frequency.h"
#include "core/ops/stft/frames.h"

static Shape get_source_shape(const Dataset *dataset) {
    return time_frequency_get_source_shape(dataset, "cfs", false);
}

static void assign_axes(Dataset *dataset) {
    time_frequency_assign_axes(
        dataset,
        &(TimeFrequency){
            "cfs", make_value_axis(&dataset->source.axes.values, transform_get_quantity(dataset)),
            COORDINATES_EXPLICIT, transform_get_count(dataset, "hop"), false});
}

// Unless columns were removed, the sample count still includes the samples after the last column's
// center.
static void update_after_cut(Dataset *dataset) {
    const int64_t hop = transform_get_count(dataset, "hop"),
                  sample_count = transform_get_count(dataset, "samples");
    const bool has_extra_frame = json_is_true(json_object_get(dataset->transform, "extra_frame"));
    time_frequency_update_after_cut(dataset, hop, false);
    if (shape_get_last_size(&dataset_get_main(dataset)->shape) ==
        1 + sample_count / hop + has_extra_frame)
        json_object_set_new(dataset->transform, "samples", json_integer(sample_count));
    else
        json_object_del(dataset->transform, "extra_frame");
}

const ResultKind stft_result = {.name = "stft",
                                .inverse = "istft",
                                .is_searchable = true,
                                .get_source_shape = get_source_shape,
                                .assign_axes = assign_axes,
                                .update_after_cut = update_after_cut};

Cost stft_estimate_cost(const StftParams *params, const Dataset *dataset, const Context *context) {
    return frames_estimate_cost(params->window, params->hop, dataset, context);
}

static bool add_bins(const StftParams *params, double rate, Framing *framing, Dataset *result,
                     Error *err) {
    const double width = rate / (double)params->window, tolerance = 1e-9;
    const int64_t lowest = framing->is_complex ? -(params->window / 2) : 0;
    int64_t last = lowest + framing_count_bins(framing) - 1;
    framing->first_bin =
        params->fmin > 0 ? (int64_t)ceil(params->fmin / width * (1 - tolerance)) : lowest;
    if (params->fmax > 0) { // For a complex signal, it bounds the negative frequencies too.
        const int64_t bound = (int64_t)(params->fmax / width * (1 + tolerance));
        last = min64(last, bound), framing->first_bin = max64(framing->first_bin, -bound);
    }
    if (framing->first_bin > last)
        return fail(err, "the band holds no bin: they lie %g apart; widen it, or lengthen --window",
                    width);
    Array *freq =
        dataset_alloc(result, "freq", DTYPE_F64, (Shape){1, {last + 1 - framing->first_bin}}, err);
    if (!freq)
        return false;
    for (int64_t bin = framing->first_bin; bin <= last; bin++)
        ((double *)freq->data)[bin - framing->first_bin] =
            (double)bin * rate / (double)params->window;
    return true;
}

static bool add_bands(const StftParams *params, const Axis *time, const Context *context,
                      FramesRequest *request, Dataset *result, Error *err) {
    if (request->analysis.framing.is_complex || strcmp(time->unit, "s") != 0)
        return fail(err, "--mel is for a real signal with a rate in Hz%s",
                    time->unit[0] ? "" : "; give it with --fs");
    Array *freq = dataset_alloc(result, "freq", DTYPE_F64, (Shape){1, {params->mel}}, err);
    if (!freq || !mel_filters_make(request->mel, params, axis_get_rate(time), freq->data, err))
        return false;
    request->analysis.framing.first_bin = request->mel->first_bin;
    if (request->mel->empty_band_count)
        context_log_warning(context,
                            "%" PRId64 " of its %" PRId64
                            " mel bands hold no bin, and are 0; lengthen --window",
                            request->mel->empty_band_count, params->mel);
    return true;
}

static bool add_coefficients(const FramesRequest *request, Dataset *dataset, const Context *context,
                             Dataset *result, Error *err) {
    Shape shape = dataset_get_main(dataset)->shape;
    shape.size[shape.ndim - 1] = array_get_element_count(result->arrays);
    shape.size[shape.ndim++] = request->analysis.framing.frame_count;
    const bool is_complex = request->analysis.values == VALUES_COMPLEX;
    result->main_index = result->count;
    Array *cfs =
        dataset_add(result, "cfs", get_float_dtype(is_complex, context->precision), shape, err);
    return cfs && (array_get_byte_count(cfs) >= 0 || fail(err, "too large for any memory")) &&
           frames_attach(request, dataset, context, cfs, err);
}

static const double MAX_FRAMED_SAMPLES = 0x1p36;

bool stft_run(const StftParams *params, Dataset *dataset, const Context *context, Error *err) {
    if (!array_resolve_length(dataset_get_main(dataset), err) ||
        !require_window(dataset, params->window, err))
        return false;
    const Array *signal = dataset_get_main(dataset);
    const Axis time = dataset_make_signal_axis(dataset);
    const double rate = axis_get_rate(&time), highest = fmax(params->fmin, params->fmax);
    if (highest > rate / 2 * (1 + 1e-9) || params->fmin >= rate / 2 * (params->mel ? 1 : 2))
        return fail(err, "%g is not below the Nyquist frequency, %g%s", highest, rate / 2,
                    time.unit[0] ? "" : " cycles per sample; give the rate with --fs");
    const int64_t sample_count = shape_get_last_size(&signal->shape);
    if (params->window > 16 * params->hop &&
        (double)sample_count / (double)params->hop * (double)params->window > MAX_FRAMED_SAMPLES)
        return fail(err, "its frames would hold more than 2^36 samples of a channel; give a longer "
                         "--hop or a shorter --window");
    const bool is_complex = dtype_is_complex(signal->dtype);
    const CwtValues values = params->values == VALUES_COMPLEX && context->usage == USE_FIGURE
                                 ? VALUES_MAGNITUDE
                                 : params->values;
    MelFilters mel = {};
    FramesRequest request = {
        .analysis = {.framing = {sample_count, params->window, params->hop, -(params->window / 2),
                                 1 + sample_count / params->hop, .is_complex = is_complex},
                     .frames_per_column = 1,
                     .values = values},
        .taper = params->taper,
        .taper_sum = is_complex ? 1 : 2,
        .mel = params->mel ? &mel : nullptr};
    Dataset result = dataset_from_kind(
        &stft_result, json_pack("{sI sI ss ss sI sI sb sf}", "window", (json_int_t)params->window,
                                "hop", (json_int_t)params->hop, "taper", taper_names[params->taper],
                                "values", cwt_values_names[values], "mel", (json_int_t)params->mel,
                                "samples", (json_int_t)sample_count, "complex_input", is_complex,
                                "bin_width", rate / (double)params->window));
    if (values == VALUES_COMPLEX && needs_extra_frame(sample_count, params->window, params->hop)) {
        request.analysis.framing.frame_count++;
        json_object_set_new(result.transform, "extra_frame", json_true());
    }
    const bool ok =
        (params->mel ? add_bands(params, &time, context, &request, &result, err)
                     : add_bins(params, rate, &request.analysis.framing, &result, err)) &&
        add_coefficients(&request, dataset, context, &result, err);
    if (ok) {
        dataset_replace(dataset, &result);
        time_frequency_record_spacing(dataset);
        assign_axes(dataset);
    }
    mel_filters_free(&mel);
    dataset_free(&result);
    return ok;
}
