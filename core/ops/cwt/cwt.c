#include "core/ops/cwt/cwt.h"

#include <inttypes.h>

#include "core/data/axes/time_axis.h"
#include "core/data/axes/time_frequency.h"
#include "core/machine.h"
#include "core/ops/calc/evaluate.h"
#include "core/ops/cwt/coefficients.h"
#include "core/ops/cwt/cone.h"
#include "core/ops/cwt/result.h"
#include "core/ops/cwt/short.h"
#include "core/ops/cwt/significance.h"
#include "core/ops/squeeze/squeeze.h"

enum { MIN_SAMPLES = 4, MAX_VOICES = 1024, MAX_GAMMA = 100, MAX_BETA = 1000 };

static bool has_inverse(const CwtParams *params) {
    return !params->freqs && params->cycles[0] == params->cycles[1];
}

static bool check_combinations(const CwtParams *params, Error *err) {
    if (params->cycles[0] > 0 && params->wavelet != WAVELET_AMOR)
        return fail_usage(err, "--cycles shapes the Morlet wavelet; add --wavelet amor");
    if (params->freqs && (params->fmin > 0 || params->fmax > 0))
        return fail_usage(err, "--freqs gives the rows; leave out --fmin and --fmax");
    if (params->has_lag1 && params->significance == 0)
        return fail_usage(err,
                          "--lag1 is for the noise of --significance; add --significance 0.95");
    if (params->values == VALUES_PHASE &&
        (params->significance > 0 || params->wavelet == WAVELET_MEXH))
        return fail_usage(err, params->significance > 0 ? "a phase has no --significance"
                                                        : "mexh is real, and has no phase");
    const char *conflicting_option = !has_inverse(params)      ? "--freqs or a range of --cycles"
                                     : params->norm == NORM_L2 ? "--norm l2"
                                     : params->wavelet == WAVELET_MEXH ? "mexh, which has no phase"
                                     : params->significance > 0        ? "--significance"
                                                                       : nullptr;
    return !params->is_squeezed || !conflicting_option ||
           fail_usage(err, "--squeeze does not go with %s", conflicting_option);
}

bool cwt_check(const CwtParams *params, Error *err) {
    if (params->wavelet != WAVELET_MORSE && (params->gamma != 0 || params->time_bandwidth != 0))
        return fail_usage(err, "--gamma and --time-bandwidth shape the morse wavelet, not %s",
                          cwt_wavelet_names[params->wavelet]);
    const Wavelet wavelet = wavelet_make(params);
    if (wavelet.kind == WAVELET_MORSE && (wavelet.gamma < 1 || wavelet.gamma > MAX_GAMMA))
        return fail_usage(err, "--gamma must be from 1 to %d, not %g", MAX_GAMMA, wavelet.gamma);
    if (wavelet.kind == WAVELET_MORSE && (wavelet.beta < 1 || wavelet.beta > MAX_BETA))
        return fail_usage(err, "with --gamma %g, --time-bandwidth must be from %g to %g, not %g",
                          wavelet.gamma, wavelet.gamma, wavelet.gamma * MAX_BETA,
                          wavelet.gamma * wavelet.beta);
    if (params->voices < 1 || params->voices > MAX_VOICES)
        return fail_usage(err, "--voices must be from 1 to %d, not %" PRId64, MAX_VOICES,
                          params->voices);
    if (params->fmax > 0 && params->fmin > params->fmax)
        return fail_usage(err, "--fmin %g is above --fmax %g", params->fmin, params->fmax);
    if (params->boundary == BOUNDARY_EDGE || params->boundary == BOUNDARY_REFLECT)
        return fail_usage(err, "cwt takes --boundary symmetric, periodic or zero, not %s",
                          boundary_names[params->boundary]);
    return check_combinations(params, err);
}

Cost cwt_estimate_cost(const CwtParams *params, const Dataset *dataset, const Context *context) {
    const Array *signal = dataset_get_main(dataset);
    const int64_t length = shape_get_last_size(&signal->shape);
    CwtRows rows;
    if (length < MIN_SAMPLES ||
        !cwt_rows_choose(&rows, params, length, dataset_get_signal_rate(dataset), &(Error){}))
        return (Cost){};
    const double count =
        (double)array_get_element_count(signal) * dtype_get_component_count(signal->dtype);
    const double sample_count = count * context_get_precision_factor(context),
                 thread_count = context_get_thread_count(context);
    const double cell_count = sample_count * rows.count,
                 value_count = cell_count / (double)params->step;
    const bool is_short = cwt_short_is_supported(params, signal, &(Context){});
    const bool is_plotted = context->usage == USE_FIGURE && params->values != VALUES_PHASE &&
                            !is_short && !params->is_squeezed;
    Cost cost = {.cuda_setup = 0.02, .cuda_transfer = estimate_transfer_seconds(4 * sample_count)};
    if (is_short) {
        cost.cpu = cell_count * 1.1e-9 / thread_count, cost.cuda = cell_count * 5e-12;
    } else {
        // The four octaves of full-rate rows dominate the cost of a plot.
        const double filtered_count = sample_count * fmin((double)params->voices * 4, rows.count);
        cost.cpu =
            (filtered_count * 4e-9 + sample_count * 60e-9 + !is_plotted * value_count * 1e-9) /
                thread_count +
            sample_count * 5e-9;
        cost.cuda = filtered_count * 8e-12 + !is_plotted * value_count * 4e-12;
        cost.cuda_transfer += count / (double)length * 60e-6;
    }
    if (params->is_squeezed)
        cost.cpu = 2 * cost.cpu + value_count * 2e-9 / thread_count,
        cost.cuda = 2 * cost.cuda + value_count * 8e-12;
    if (context->is_consumed) {
        cost.cpu += value_count * (params->values == VALUES_COMPLEX ? 2e-9 : 1e-9) / thread_count;
        cost.cuda += value_count * 4e-12;
        // On either device, computation that is faster than writing the file overlaps with it.
    } else if (!is_plotted) {
        const double bytes = value_count * (params->values == VALUES_COMPLEX ? 8 : 4);
        cost.cpu = fmax(0, cost.cpu - bytes / machine.file_bytes_per_second);
    }
    return cost;
}

static json_t *describe_transform(const CwtParams *params, const Array *signal, double rate,
                                  double constant) {
    json_t *transform = json_pack(
        "{s:s, s:I, s:s, s:s, s:I, s:I, s:b, s:f}", "wavelet", cwt_wavelet_names[params->wavelet],
        "voices", (json_int_t)params->voices, "boundary", boundary_names[params->boundary],
        "values", cwt_values_names[params->values], "step", (json_int_t)params->step, "samples",
        (json_int_t)shape_get_last_size(&signal->shape), "complex_input",
        dtype_is_complex(signal->dtype), "constant", constant);
    const Wavelet wavelet = wavelet_make(params);
    if (params->wavelet == WAVELET_MORSE)
        json_object_update_new(transform,
                               json_pack("{s:f, s:f}", "gamma", wavelet.gamma, "time_bandwidth",
                                         wavelet.gamma * wavelet.beta));
    if (params->cycles[0] > 0)
        json_object_set_new(transform, "cycles",
                            params->cycles[0] == params->cycles[1]
                                ? json_real(params->cycles[0])
                                : json_pack("[ff]", params->cycles[0], params->cycles[1]));
    if (params->norm == NORM_L2)
        json_object_update_new(transform, json_pack("{ss sf}", "norm", "l2", "l2_gain",
                                                    wavelet_compute_l2_gain(&wavelet, 1 / rate)));
    if (params->freqs)
        json_object_set_new(transform, "listed_rows", json_true());
    if (params->is_squeezed)
        json_object_update_new(transform, json_pack("{sb sf}", "squeezed", true, "constant", 1.0));
    if (params->significance > 0)
        json_object_set_new(transform, "significance", json_real(params->significance));
    return transform;
}

// Squeezing and the Mexican hat compute complex coefficients first, and convert them to
// `params->values` afterwards.
static bool attach_values(CoefficientSource source, Array *cfs, Array *residual, Error *err) {
    static const char *const formulas[][4] = {
        {nullptr, "abs(a)", "real(a)^2+imag(a)^2", "angle(a)"},
        {"real(a)", "abs(real(a))", "real(a)^2"}};
    CwtParams params = *source.params;
    const bool is_real = params.wavelet == WAVELET_MEXH;
    const char *formula =
        is_real || params.is_squeezed ? formulas[is_real][params.values] : nullptr;
    params.values = formula ? VALUES_COMPLEX : params.values;
    source.params = &params;
    return (params.is_squeezed ? squeeze_attach : coefficients_attach)(&source, cfs, residual,
                                                                       err) &&
           (!formula || array_apply_expression(cfs, formula, source.context, err));
}

static bool add_coefficients(Dataset *result, const CoefficientSource *source, Error *err) {
    const CwtParams *params = source->params;
    const Array *signal = source->signal;
    const DType dtype =
        get_float_dtype(dtype_is_complex(signal->dtype), source->context->precision);
    const bool is_invertible = params->values == VALUES_COMPLEX && params->step == 1 &&
                               source->context->usage == USE_ALL && has_inverse(params);
    result->main_index = result->count;
    if (!dataset_add(result, "cfs", dtype, signal->shape, err) ||
        (params->significance > 0 &&
         !dataset_add(result, "significance", DTYPE_F64, signal->shape, err)) ||
        (is_invertible && !dataset_add(result, "residual", dtype, signal->shape, err)))
        return false;
    Array *cfs = dataset_get_main(result), *levels = dataset_find(result, "significance");
    if ((levels && !significance_measure(source, levels, err)) ||
        !attach_values(*source, cfs, dataset_find(result, "residual"), err))
        return false;
    if (levels)
        levels->shape = cfs->shape, levels->axes.ndim = --levels->shape.ndim;
    return true;
}

bool cwt_run(const CwtParams *params, Dataset *dataset, const Context *context, Error *err) {
    Array *signal = dataset_get_main(dataset);
    const int64_t sample_count = shape_get_last_size(&signal->shape);
    if (!dataset_require_plain(dataset, err))
        return false;
    if (sample_count < MIN_SAMPLES || array_get_element_count(signal) == 0)
        return fail(err, "cwt needs %d samples or more along the last axis, and the shape is %s",
                    MIN_SAMPLES, format_shape(&signal->shape).text);
    const double rate = dataset_get_signal_rate(dataset);
    CwtRows rows;
    // The signal retains its input precision until the engine has subtracted its mean.

    const bool stays_on_gpu =
        array_get_device(signal) == DEVICE_CUDA && !dtype_is_integer(signal->dtype);
    if (!cwt_rows_choose(&rows, params, sample_count, rate, err) ||
        (!stays_on_gpu && !array_cast(signal, dtype_to_float(signal->dtype), err)))
        return false;

    if (params->wavelet == WAVELET_MEXH && dtype_is_complex(signal->dtype))
        return fail(err, "mexh takes a real signal; transform its two parts as channels");

    const double lowest = rate * cwt_get_row_frequency(&rows, rows.count - 1);
    if (params->fmin > 0 &&
        cwt_is_in_band(rate * cwt_get_row_frequency(&rows, rows.count), params->fmin, 0))
        context_log_warning(
            context, "its rows stop at %.4g, above --fmin %g: it is too short for longer wavelets",
            lowest, params->fmin);

    const Wavelet wavelet = wavelet_make(params);
    const CoefficientSource source = {.params = params,
                                      .rows = &rows,
                                      .context = context,
                                      .constant = (double)params->voices / (2 * M_LN2) *
                                                  wavelet_compute_admissibility(&wavelet),
                                      .signal = signal};
    Dataset result =
        dataset_from_kind(&cwt_result, describe_transform(params, signal, rate, source.constant));
    const bool ok = cwt_add_frequencies(&result, params, &rows, sample_count, rate, err) &&
                    add_coefficients(&result, &source, err);
    if (ok) {
        dataset_replace(dataset, &result);
        time_frequency_record_spacing(dataset);
        cwt_result.assign_axes(dataset);
    }
    dataset_free(&result);
    return ok;
}
