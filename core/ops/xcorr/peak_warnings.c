#include "core/ops/xcorr/peak_warnings.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/ops/xcorr/overlap_peaks.h"

static bool is_on_edge(const Pairs *pairs, const SurfacePeak *peak) {
    for (int axis = 0; axis < AXES; axis++) {
        const double index = peak->lag[axis] - (double)pairs->lag[axis];
        if (pairs->out[axis] > 1 && (index == 0 || index == (double)(pairs->out[axis] - 1)))
            return true;
    }
    return false;
}

// A DC offset biases the peak towards the lags of maximum overlap.
static bool has_max_overlap(const Pairs *pairs, const SurfacePeak *peak) {
    for (int axis = 0; axis < AXES; axis++) {
        const double size_difference = (double)(pairs->a[axis] - pairs->b[axis]);
        if (peak->lag[axis] < fmin(0, size_difference) - 1 ||
            peak->lag[axis] > fmax(0, size_difference) + 1)
            return false;
    }
    return true;
}

// Bands without signal contain only the discontinuities at the ends, which phat weights like any
// other band.
static bool is_end_aligned(const Pairs *pairs, const SurfacePeak *peak) {
    for (int axis = 0; axis < AXES; axis++) {
        const double size_difference = (double)(pairs->a[axis] - pairs->b[axis]),
                     lag = peak->lag[axis];
        const double corner_distance =
            fmin(lag + (double)pairs->b[axis], (double)pairs->a[axis] - lag);
        if (pairs->out[axis] > 1 &&
            fmin(fmin(fabs(lag), fabs(lag - size_difference)), corner_distance - 1) <= 2)
            return true;
    }
    return false;
}

static bool is_unreliable(const Correlator *correlator, const Moments *moments, int64_t plane,
                          const SurfacePeak *peak) {
    const Pairs *pairs = &correlator->surfaces.pairs;
    const double min_reliable_phat = 0.9;
    if (correlator->normalization == NORMALIZE_PHAT)
        return fabs(peak->value) < min_reliable_phat &&
               (is_end_aligned(pairs, peak) || xcorr_is_inverted(pairs, peak));
    const Moments *a = &moments[get_a_plane(pairs, plane)];
    const Moments *b = &moments[pairs->a_plane_count + get_b_plane(pairs, plane)];
    const double variances = a->centered_energy / (double)xcorr_count_elements(pairs->a) *
                             b->centered_energy / (double)xcorr_count_elements(pairs->b);
    // A DC offset in only one operand accumulates the noise of the other.
    const double max_mean_energy_ratio = 100;
    if (a->mean * a->mean * (double)xcorr_count_elements(pairs->a) >
            max_mean_energy_ratio * a->centered_energy ||
        b->mean * b->mean * (double)xcorr_count_elements(pairs->b) >
            max_mean_energy_ratio * b->centered_energy)
        return true;
    return fabs(a->mean * b->mean) > sqrt(variances) / 4 &&
           (correlator->normalization == NORMALIZE_UNBIASED || has_max_overlap(pairs, peak));
}

static bool have_different_lags(const SurfacePeak *a, const SurfacePeak *b) {
    for (int axis = 0; axis < AXES; axis++)
        if (fabs(a->lag[axis] - b->lag[axis]) > 0.5)
            return true;
    return false;
}

// Sets `is_contradicted` if, in any unreliable plane, pearson has a strong peak at another lag or
// the peak is inverted.
static bool check_against_pearson(Correlator *correlator, const SurfacePeak *peaks,
                                  bool *is_contradicted, Error *err) {
    const double min_coefficient = 0.5;
    const Pairs *pairs = &correlator->surfaces.pairs;
    const int64_t moment_count = pairs->a_plane_count + pairs->b_plane_count;
    Moments *moments = memory_alloc(moment_count, sizeof *moments, err);
    bool ok = moments && device_read(correlator->context.device, moments, correlator->moments.data,
                                     moment_count * (int64_t)sizeof *moments, err);
    bool has_unreliable = false, needs_double = false;
    for (int64_t plane = 0; ok && plane < pairs->plane_count; plane++)
        has_unreliable |= is_unreliable(correlator, moments, plane, &peaks[plane]);

    SurfacePeak *pearson_peaks = ok && has_unreliable
                                     ? memory_alloc(pairs->plane_count, sizeof *pearson_peaks, err)
                                     : nullptr;
    if (pearson_peaks) {
        Correlator pearson =
            correlator_make(pairs, NORMALIZE_PEARSON, METHOD_AUTO, &correlator->context);
        pearson.surfaces = correlator->surfaces;
        ok = correlator_run(&pearson, &needs_double, err) &&
             pearson.kernels->find_peaks(&pearson.surfaces, false, pearson_peaks, &pearson.work,
                                         err);
        for (int64_t plane = 0; ok && plane < pairs->plane_count; plane++)
            *is_contradicted |= is_unreliable(correlator, moments, plane, &peaks[plane]) &&
                                fabs(pearson_peaks[plane].value) > min_coefficient &&
                                (have_different_lags(&peaks[plane], &pearson_peaks[plane]) ||
                                 xcorr_is_inverted(pairs, &peaks[plane]));
        correlator_free(&pearson);
    }
    ok = ok && (pearson_peaks || !has_unreliable);
    memory_free(pearson_peaks), memory_free(moments);
    return ok;
}

bool xcorr_warn_about_peaks(const XcorrParams *params, const XcorrProblem *problem,
                            Correlator *correlator, const SurfacePeak *peaks, Error *err) {
    const double min_exact_coefficient = 0.999;
    const Context *context = &correlator->context;
    const Pairs *pairs = &problem->pairs;
    const Normalization normalization = params->normalization;
    if (!context->logs_warnings || !params->other)
        return true;

    const bool is_centered = normalization == NORMALIZE_ZNCC || normalization == NORMALIZE_PEARSON;
    bool is_weak = false, is_inverted = false, has_edge_peak = false, is_contradicted = false;
    for (const SurfacePeak *peak = peaks; peak < peaks + pairs->plane_count; peak++) {
        is_inverted |= xcorr_is_inverted(pairs, peak);
        is_weak |= normalization == NORMALIZE_PEARSON && xcorr_is_insignificant(pairs, peak);
        has_edge_peak |=
            is_on_edge(pairs, peak) && !(is_centered && fabs(peak->value) > min_exact_coefficient);
    }
    const bool is_band_limited = params->fmin > 0 || params->fmax > 0;
    if (!is_centered && !is_band_limited && pairs->component_count == 1 &&
        !check_against_pearson(correlator, peaks, &is_contradicted, err))
        return false;

    if (is_contradicted && normalization == NORMALIZE_PHAT)
        context_log_warning(
            context, "phat's peak may come from bands that hold no signal; %s --normalize pearson",
            problem->dims == 1 ? "give the band with --fmin and --fmax, or use" : "use");
    else if (is_contradicted)
        context_log_warning(context, "the means of the two sides decide this peak; --normalize "
                                     "pearson takes them out, and finds another");
    else if (is_inverted)
        context_log_warning(context, "a negative peak is stronger than this one, as when one side "
                                     "is inverted; --abs takes it");
    else if (is_weak && !has_edge_peak && params->is_default_normalization)
        context_log_warning(context,
                            "this peak is no stronger than chance; the inputs may be unrelated");
    else if (is_weak && !has_edge_peak)
        context_log_warning(context, "this peak is no stronger than chance; if the two overlap "
                                     "by under a quarter, use --normalize coeff");
    else if (has_edge_peak)
        context_log_warning(
            context,
            "the peak is on the edge of the lags that were searched, so the true one may "
            "lie beyond; %s",
            params->has_max_lag         ? "raise --max-lag"
            : params->mode != CONV_FULL ? "use --mode full --normalize pearson"
                                        : "the two may not overlap at all");
    return true;
}
