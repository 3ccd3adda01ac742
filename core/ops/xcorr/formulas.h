// The per-element arithmetic, shared by both back ends.
#pragma once

#include "core/base/real_generic.h"
#include "core/ops/subpixel.h"
#include "core/ops/xcorr/backend.h"

// The sums over part of a plane. Differences from the plane's first element give a constant plane a
// variance of exactly 0.
typedef struct {
    double differences, squared_differences, energy, low, high;
} Sums;

PORTABLE Sums merge_sums(Sums a, Sums b) {
    const Sums merged = {a.differences + b.differences,
                         a.squared_differences + b.squared_differences, a.energy + b.energy,
                         fmin(a.low, b.low), fmax(a.high, b.high)};
    return merged;
}

PORTABLE Moments moments_from_sums(Sums sums, double first, int64_t count) {
    const double shift = sums.differences / (double)count;
    const Moments moments = {first + shift, sums.low, sums.high, sums.energy,
                             fmax(0.0, sums.squared_differences - shift * sums.differences)};
    return moments;
}

// Returns the normalization factor of `row`, excluding the overlap along x. It is 0 for an all-zero
// operand.
PORTABLE double compute_row_gain(const Surfaces *surfaces, Divisor divisor, int64_t row) {
    const Pairs *pairs = &surfaces->pairs;
    const int64_t y = row % pairs->out[1], z = row / pairs->out[1] % pairs->out[0],
                  plane = row / pairs->out[1] / pairs->out[0];
    double denominator = 1;
    if (divisor == DIVIDE_BY_ENERGY)
        denominator = sqrt(surfaces->a_moments[get_a_plane(pairs, plane)].energy) *
                      sqrt(surfaces->b_moments[get_b_plane(pairs, plane)].energy);
    else if (divisor == DIVIDE_BY_OVERLAP)
        denominator = (double)(count_axis_overlap(pairs, 0, z) * count_axis_overlap(pairs, 1, y));
    else
        for (int axis = 0; axis < AXES; axis++)
            denominator *= (double)max64(pairs->a[axis], pairs->b[axis]);
    return denominator > 0 ? 1 / denominator : 0;
}

// The zncc constants shared by all windows of one plane.
typedef struct {
    double inverse_count, template_gain;
    double zero_energy_bound, inexact_energy_bound; // on a window's centred energy
} WindowScale;

PORTABLE WindowScale compute_window_scale(const Surfaces *surfaces, int64_t plane,
                                          double tolerance) {
    const Pairs *pairs = &surfaces->pairs;
    const Moments a = surfaces->a_moments[get_a_plane(pairs, plane)];
    const double centered_energy = surfaces->b_moments[get_b_plane(pairs, plane)].centered_energy;
    const double level = pairs_have_overhang(pairs) ? 0 : a.mean,
                 count = (double)xcorr_count_elements(pairs->b);
    const double range = fmax(a.high - level, level - a.low), max_energy = range * range * count;
    const double relative_error = 1e-14; // of sliding sums in double
    const WindowScale scale = {1 / count, centered_energy > 0 ? 1 / sqrt(centered_energy) : 0,
                               centered_energy > 0 && range > 0 ? relative_error * max_energy
                                                                : (double)INFINITY,
                               tolerance * tolerance * max_energy};
    return scale;
}

PORTABLE double clamp_to_unit(double value) {
    return value > 1 ? 1 : value < -1 ? -1 : value;
}

PORTABLE double compute_zncc(double product, double sum, double squares, const WindowScale *scale) {
    const double centered_energy = squares - sum * sum * scale->inverse_count;
#ifdef __CUDA_ARCH__
    const double value = clamp_to_unit(product * scale->template_gain * rsqrt(centered_energy));
#else
    const double value =
        clamp_to_unit(product * scale->template_gain / sqrt(fabs(centered_energy)));
#endif
    return centered_energy <= scale->zero_energy_bound     ? 0
           : centered_energy < scale->inexact_energy_bound ? (double)NAN
                                                           : value;
}

// Sums over one window, of its differences from its first sample.
typedef struct {
    double sum, squares, product;
} ExactSums;

// Sums every `stride`-th column of the window at output `index`, starting at `column`.
REAL_GENERIC ExactSums compute_exact_sums(const Surfaces *surfaces, const Real *a_data,
                                          int64_t index, int64_t column, int64_t stride) {
    const Pairs *pairs = &surfaces->pairs;
    const int64_t plane = index / xcorr_count_elements(pairs->out),
                  b_plane = get_b_plane(pairs, plane);
    const int64_t x = index % pairs->out[2] + pairs->lag[2],
                  y = index / pairs->out[2] % pairs->out[1] + pairs->lag[1],
                  z = index / pairs->out[2] / pairs->out[1] % pairs->out[0] + pairs->lag[0];
    const Real *a = a_data + get_a_plane(pairs, plane) * xcorr_count_elements(pairs->a);
    const Real *b = (const Real *)surfaces->b + b_plane * xcorr_count_elements(pairs->b);
    const double first =
        x >= 0 && get_a_row_start(pairs, z, y) >= 0 ? a[get_a_row_start(pairs, z, y) + x] : 0;
    const double mean = surfaces->b_moments[b_plane].mean;
    ExactSums sums = {0, 0, 0};
    for (int64_t kz = 0; kz < pairs->b[0]; kz++)
        for (int64_t ky = 0; ky < pairs->b[1]; ky++, b += pairs->b[2]) {
            const int64_t row = get_a_row_start(pairs, z + kz, y + ky);
            const uint64_t width = row < 0 ? 0 : pairs->a[2];
            for (int64_t k = column; k < pairs->b[2]; k += stride) {
                const double difference = ((uint64_t)(x + k) < width ? a[row + x + k] : 0) - first;
                sums.sum += difference, sums.squares += difference * difference;
                sums.product += difference * (b[k] - mean);
            }
        }
    return sums;
}

PORTABLE double compute_exact_zncc(const Surfaces *surfaces, int64_t index, ExactSums sums) {
    WindowScale scale =
        compute_window_scale(surfaces, index / xcorr_count_elements(surfaces->pairs.out), 0);
    scale.zero_energy_bound = 0;
    return compute_zncc(sums.product, sums.sum, sums.squares, &scale);
}

REAL_GENERIC double get_height(const Real *surface, int component_count, int64_t index) {
    if (component_count == 1)
        return surface[index];
    const double re = surface[2 * index], im = surface[2 * index + 1];
    return sqrt(re * re + im * im);
}

typedef struct {
    double height;
    int64_t index;
} Maximum;

PORTABLE Maximum merge_maxima(Maximum a, Maximum b) {
    return b.height > a.height || (b.height == a.height && b.index < a.index) ? b : a;
}

// The maximum of a surface and, if it is real, the maximum of its negation.
typedef struct {
    Maximum top, bottom;
} Extremes;

PORTABLE Extremes merge_extremes(Extremes a, Extremes b) {
    const Extremes merged = {merge_maxima(a.top, b.top), merge_maxima(a.bottom, b.bottom)};
    return merged;
}

// Among equal maxima, returns the zero-motion lag if it is one of them, as for an all-zero input,
// and otherwise the first.
REAL_GENERIC int64_t break_ties(const Pairs *pairs, const Real *surface, Maximum maximum) {
    int64_t zero_motion_index = 0;
    for (int axis = 0; axis < AXES; axis++)
        zero_motion_index =
            zero_motion_index * pairs->out[axis] +
            min64(max64(0, pairs->zero_motion_lag - pairs->lag[axis]), pairs->out[axis] - 1);
    return get_height(surface, pairs->component_count, zero_motion_index) >= maximum.height
               ? zero_motion_index
               : maximum.index;
}

// With a `sign` of -1, fits a minimum.
REAL_GENERIC SurfacePeak fit_peak_at(const Pairs *pairs, const Real *surface, int64_t index,
                                     double sign) {
    SurfacePeak peak = {{0}, get_height(surface, pairs->component_count, index), 0, 0};
    int64_t stride = 1;
    for (int axis = AXIS_LAST; axis >= 0; stride *= pairs->out[axis--]) {
        const int64_t axis_index = index / stride % pairs->out[axis];
        peak.lag[axis] = (double)(axis_index + pairs->lag[axis]);
        if (axis_index > 0 && axis_index + 1 < pairs->out[axis])
            peak.lag[axis] += estimate_subpixel_offset(
                sign * get_height(surface, pairs->component_count, index - stride),
                sign * peak.value,
                sign * get_height(surface, pairs->component_count, index + stride));
    }
    return peak;
}

REAL_GENERIC SurfacePeak fit_best_peak(const Pairs *pairs, const Real *surface, Extremes extremes,
                                       int64_t *index) {
    const bool is_negative = pairs->is_absolute && extremes.bottom.height > extremes.top.height;
    *index = is_negative ? extremes.bottom.index : break_ties(pairs, surface, extremes.top);
    SurfacePeak peak = fit_peak_at(pairs, surface, *index, is_negative ? -1 : 1);
    peak.lowest = -extremes.bottom.height;
    return peak;
}

// `surface` must be one small real 2-D plane.
REAL_GENERIC bool is_local_maximum(const Pairs *pairs, const Real *surface, int index) {
    const int height = (int)pairs->out[1], width = (int)pairs->out[2];
    const int y = index / width, x = index % width;
    for (int dy = -(y > 0); dy <= (y + 1 < height); dy++)
        for (int dx = -(x > 0); dx <= (x + 1 < width); dx++)
            if (surface[index + dy * width + dx] > surface[index])
                return false;
    return true;
}
