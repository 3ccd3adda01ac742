#include "core/ops/xcorr/overlap_peaks.h"

#include <math.h>

#include "core/base/memory.h"
#include "core/data/array/reals.h"
#include "core/ops/subpixel.h"

// A peak below MIN_MATCH is never replaced. A candidate must reach MIN_CANDIDATE_RATIO of the
// peak's height.
static const double MIN_MATCH = 0.5;
static const double MIN_CANDIDATE_RATIO = 0.9;
// The accuracy of a coefficient.
static const double TOLERANCE = 1e-4;

// One plane of coefficients on the host, from element `first` on.
typedef struct {
    const Pairs *pairs;
    const void *values;
    Precision precision;
    int64_t first;
} Surface;

// Inclusive bounds on the index along each axis.
typedef struct {
    int64_t low[AXES], high[AXES];
} IndexBox;

static int64_t get_peak_index(const Pairs *pairs, const SurfacePeak *peak, int axis) {
    return llround(peak->lag[axis]) - pairs->lag[axis];
}

static double count_overlap(const Pairs *pairs, const SurfacePeak *peak) {
    double overlap = 1;
    for (int axis = 0; axis < AXES; axis++)
        overlap *= (double)count_axis_overlap(pairs, axis, get_peak_index(pairs, peak, axis));
    return overlap;
}

static int64_t flatten_index(const Pairs *pairs, const int64_t *index) {
    return (index[0] * pairs->out[1] + index[1]) * pairs->out[AXIS_LAST] + index[AXIS_LAST];
}

static double get_value(const Surface *surface, int64_t element) {
    return real_get(surface->values, surface->precision, element - surface->first);
}

// Sets `box` to the lags whose overlap along each axis is at least that of `peak`, or to the peak's
// lag alone if its overlap is maximal, widened by `margin`. Returns whether the peak may need a
// correction.
static bool find_candidate_box(const Pairs *pairs, const SurfacePeak *peak, int64_t margin,
                               IndexBox *box) {
    bool has_max_overlap = true;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size_difference = pairs->a[axis] - pairs->b[axis];
        const int64_t deficit = min64(pairs->a[axis], pairs->b[axis]) -
                                count_axis_overlap(pairs, axis, get_peak_index(pairs, peak, axis));
        box->low[axis] = max64(0, min64(0, size_difference) - deficit - margin - pairs->lag[axis]);
        box->high[axis] = min64(pairs->out[axis] - 1,
                                max64(0, size_difference) + deficit + margin - pairs->lag[axis]);
        has_max_overlap &= deficit == 0;
    }
    for (int axis = 0; has_max_overlap && axis < AXES; axis++) {
        const int64_t index = get_peak_index(pairs, peak, axis);
        box->low[axis] = max64(0, index - margin);
        box->high[axis] = min64(pairs->out[axis] - 1, index + margin);
    }
    return fabs(peak->value) >= (has_max_overlap ? 1 - TOLERANCE : MIN_MATCH);
}

// Returns the amplitude of the cosine through three samples, of which `middle` is the highest.
static double interpolate_height(double before, double middle, double after) {
    const double cosine = (before + after) / (2 * middle);
    if (fabs(cosine) >= 1)
        return middle;
    return hypot(middle, (after - before) / (2 * sqrt(1 - cosine * cosine)));
}

// Fills the lag and the value of `peak`, and returns its magnitude between samples; 0 if it is no
// extremum.
static double measure_extremum(const Surface *surface, const int64_t *index, SurfacePeak *peak) {
    const Pairs *pairs = surface->pairs;
    const int64_t element = flatten_index(pairs, index);
    peak->value = get_value(surface, element);
    const double sign = copysign(1, peak->value);
    const double middle = fabs(peak->value);
    double height = middle;
    int64_t stride = 1;
    for (int axis = AXIS_LAST; axis >= 0; axis--) {
        const bool has_before = index[axis] > 0;
        const bool has_after = index[axis] + 1 < pairs->out[axis];
        const double before = has_before ? sign * get_value(surface, element - stride) : 0;
        const double after = has_after ? sign * get_value(surface, element + stride) : 0;
        if (fmax(before, after) > middle)
            return 0;
        peak->lag[axis] = (double)(index[axis] + pairs->lag[axis]);
        if (has_before && has_after) {
            peak->lag[axis] += estimate_subpixel_offset(before, middle, after);
            // A narrow peak is not a cosine, so the fit may raise it by at most 1 /
            // MIN_CANDIDATE_RATIO.
            height *=
                fmin(interpolate_height(before, middle, after) / middle, 1 / MIN_CANDIDATE_RATIO);
        }
        stride *= pairs->out[axis];
    }
    // A fit that raises an exact match above 1 reflects asymmetric neighbours, not a delay.
    const bool is_exact = middle > 1 - TOLERANCE && height > 1 + TOLERANCE;
    for (int axis = 0; is_exact && axis < AXES; axis++)
        peak->lag[axis] = (double)(index[axis] + pairs->lag[axis]);
    return height;
}

static double compute_fisher_z(double coefficient, double overlap) {
    return atanh(fmin(coefficient, 1 - TOLERANCE / 2)) * sqrt(overlap);
}

static void choose_best_candidate(const Surface *surface, SurfacePeak *peak) {
    const Pairs *pairs = surface->pairs;
    IndexBox box;
    if (!find_candidate_box(pairs, peak, 0, &box))
        return;
    const double min_height = MIN_CANDIDATE_RATIO * fabs(peak->value);
    int64_t index[AXES];
    for (int axis = 0; axis < AXES; axis++)
        index[axis] = get_peak_index(pairs, peak, axis);
    SurfacePeak candidate = *peak;
    double max_overlap = count_overlap(pairs, peak);
    const double peak_height = measure_extremum(surface, index, &candidate);
    const double min_score = compute_fisher_z(peak_height, max_overlap);
    if (peak_height > 1 + TOLERANCE)
        *peak = candidate;
    for (index[0] = box.low[0]; index[0] <= box.high[0]; index[0]++)
        for (index[1] = box.low[1]; index[1] <= box.high[1]; index[1]++)
            for (index[AXIS_LAST] = box.low[AXIS_LAST]; index[AXIS_LAST] <= box.high[AXIS_LAST];
                 index[AXIS_LAST]++) {
                const double value = get_value(surface, flatten_index(pairs, index));
                if ((pairs->is_absolute ? fabs(value) : value) < min_height)
                    continue;
                const double height = measure_extremum(surface, index, &candidate);
                if (height == 0)
                    continue;
                const double overlap = count_overlap(pairs, &candidate);
                if (overlap > max_overlap &&
                    compute_fisher_z(height + TOLERANCE, overlap) >= min_score) {
                    max_overlap = overlap;
                    *peak = candidate;
                }
            }
}

bool xcorr_resolve_ambiguous_peaks(const Correlator *correlator, SurfacePeak *peaks, Error *err) {
    const Pairs *pairs = &correlator->surfaces.pairs;
    const Precision precision = correlator->context.precision;
    const int64_t plane_size = xcorr_count_elements(pairs->out);
    int64_t first = INT64_MAX;
    int64_t end = 0;
    for (int64_t plane = 0; plane < pairs->plane_count; plane++) {
        IndexBox box;
        if (!find_candidate_box(pairs, &peaks[plane], 1, &box))
            continue;
        first = min64(first, plane * plane_size + flatten_index(pairs, box.low));
        end = plane * plane_size + flatten_index(pairs, box.high) + 1;
    }
    if (end == 0)
        return true;
    Scratch host_copy = {};
    const void *values =
        device_download(correlator->context.device,
                        (const char *)correlator->surfaces.out + first * get_real_size(precision),
                        (end - first) * get_real_size(precision), &host_copy, err);
    if (values) {
#pragma omp parallel for if (pairs->plane_count > 64)
        for (int64_t plane = 0; plane < pairs->plane_count; plane++)
            choose_best_candidate(&(Surface){pairs, values, precision, first - plane * plane_size},
                                  &peaks[plane]);
    }
    scratch_free(&host_copy);
    return values != nullptr;
}

bool xcorr_is_inverted(const Pairs *pairs, const SurfacePeak *peak) {
    const double min_ratio = 1.3;
    return !pairs->is_absolute && pairs->component_count == 1 && peak->value > peak->lowest &&
           -peak->lowest > min_ratio * fmax(peak->value, 0);
}

static bool is_inverted_match(const Pairs *pairs, const SurfacePeak *peak) {
    return xcorr_is_inverted(pairs, peak) && -peak->lowest > MIN_MATCH;
}

bool xcorr_select_inverted_peaks(Correlator *correlator, SurfacePeak *peaks, Error *err) {
    Pairs *pairs = &correlator->surfaces.pairs;
    bool has_inverted = false;
    for (int64_t plane = 0; plane < pairs->plane_count; plane++)
        has_inverted |= is_inverted_match(pairs, &peaks[plane]);
    if (!has_inverted)
        return true;
    SurfacePeak *strongest = memory_alloc(pairs->plane_count, sizeof *strongest, err);
    if (!strongest)
        return false;
    pairs->is_absolute = true;
    bool ok = correlator->kernels->find_peaks(&correlator->surfaces, false, strongest,
                                              &correlator->work, err);
    if (ok)
        ok = xcorr_resolve_ambiguous_peaks(correlator, strongest, err);
    pairs->is_absolute = false;
    for (int64_t plane = 0; ok && plane < pairs->plane_count; plane++) {
        if (!is_inverted_match(pairs, &peaks[plane]))
            continue;
        peaks[plane] = strongest[plane];
        peaks[plane].lowest = peaks[plane].value;
    }
    memory_free(strongest);
    return ok;
}

// The coefficients of unrelated white noise have a deviation of 1 / sqrt(overlap).
bool xcorr_is_insignificant(const Pairs *pairs, const SurfacePeak *peak) {
    const double deviations = sqrt(2 * log((double)xcorr_count_elements(pairs->out))) + 1;
    return fabs(peak->value) < fmin(deviations / sqrt(count_overlap(pairs, peak)), MIN_MATCH);
}

static bool find_coeff_peaks(const Correlator *correlator, SurfacePeak *peaks, bool *needs_double,
                             Error *err) {
    Correlator coeff = correlator_make(&correlator->surfaces.pairs, NORMALIZE_COEFF, METHOD_AUTO,
                                       &correlator->context);
    coeff.surfaces = correlator->surfaces;
    bool ok = correlator_run(&coeff, needs_double, err);
    if (ok && !*needs_double)
        ok = coeff.kernels->find_peaks(&coeff.surfaces, false, peaks, &coeff.work, err);
    correlator_free(&coeff);
    return ok;
}

bool xcorr_fall_back_to_coeff(const Correlator *correlator, SurfacePeak *peaks, Error *err) {
    const Pairs *pairs = &correlator->surfaces.pairs;
    double min_overlap = 0.25;
    double shortest_overlap = 1;
    for (int axis = 0; axis < AXES; axis++) {
        min_overlap *= (double)min64(pairs->a[axis], pairs->b[axis]);
        shortest_overlap *= (double)min64(count_axis_overlap(pairs, axis, 0),
                                          count_axis_overlap(pairs, axis, pairs->out[axis] - 1));
    }
    const bool has_short_overlaps = shortest_overlap < min_overlap;
    bool needs_coeff = false;
    for (int64_t plane = 0; plane < pairs->plane_count; plane++) {
        const bool is_undefined = peaks[plane].value == 0;
        needs_coeff |=
            is_undefined || (has_short_overlaps && xcorr_is_insignificant(pairs, &peaks[plane]));
    }
    if (!needs_coeff)
        return true;

    SurfacePeak *coeff_peaks = memory_alloc(pairs->plane_count, sizeof *coeff_peaks, err);
    if (!coeff_peaks)
        return false;
    bool needs_double = false;
    const bool ok = find_coeff_peaks(correlator, coeff_peaks, &needs_double, err);
    for (int64_t plane = 0; ok && !needs_double && plane < pairs->plane_count; plane++) {
        const bool is_undefined = peaks[plane].value == 0;
        const bool is_short = count_overlap(pairs, &coeff_peaks[plane]) < min_overlap;
        if (is_undefined || (is_short && xcorr_is_insignificant(pairs, &peaks[plane])))
            peaks[plane] = coeff_peaks[plane];
    }
    memory_free(coeff_peaks);
    return ok;
}
