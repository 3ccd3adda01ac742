#include "core/ops/dwt/wavelets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double spline[] = {1 / 16.0, 4 / 16.0, 6 / 16.0, 4 / 16.0, 1 / 16.0};
const DwtWavelet dwt_starlet = {"starlet", SCHEME_FILTERS, 5, spline, spline};

const DwtWavelet *dwt_find_wavelet(const char *name) {
    for (const DwtWavelet *wavelet = dwt_wavelets; wavelet->name; wavelet++)
        if (strcmp(wavelet->name, name) == 0)
            return wavelet;
    return strcmp(name, dwt_starlet.name) == 0 ? &dwt_starlet : nullptr;
}

// Each high-pass filter is the other side's low-pass, with alternating signs.
DwtFilters dwt_make_filters(const DwtWavelet *wavelet, bool inverse) {
    DwtFilters filters = {.tap_count = wavelet->tap_count};
    for (int t = 0, reverse_index = wavelet->tap_count - 1; t < wavelet->tap_count;
         t++, reverse_index--) {
        filters.low[t] = inverse ? wavelet->synthesis[t] : wavelet->analysis[reverse_index];
        filters.high[t] =
            (t % 2 ? -1 : 1) * (inverse ? wavelet->analysis[t] : wavelet->synthesis[reverse_index]);
    }
    return filters;
}

// Returns the covariance at `lag` of noise with `covariance`, after `filter` and decimation by two.
static double compute_filtered_covariance(const double *covariance, const double *filter,
                                          int tap_count, int lag) {
    double sum = 0;
    for (int s = 0; s < tap_count; s++)
        for (int t = 0; t < tap_count; t++)
            if (abs(2 * lag + s - t) < tap_count)
                sum += filter[s] * filter[t] * covariance[abs(2 * lag + s - t)];
    return sum;
}

// Writes the `covariance` of white noise after the `level` filters of `path`.
static void compute_path_covariance(const DwtFilters *filters, int level, int64_t path,
                                    double covariance[DWT_MAX_TAPS]) {
    memset(covariance, 0, DWT_MAX_TAPS * sizeof *covariance);
    covariance[0] = 1;
    for (int bit = level - 1; bit >= 0; bit--) {
        double next[DWT_MAX_TAPS] = {};
        for (int lag = 0; lag < (bit ? filters->tap_count : 3); lag++)
            next[lag] = compute_filtered_covariance(covariance,
                                                    path >> bit & 1 ? filters->high : filters->low,
                                                    filters->tap_count, lag);
        memcpy(covariance, next, sizeof next);
    }
}

double dwt_compute_gain(const DwtWavelet *wavelet, bool inverse, int level, int64_t path) {
    const DwtFilters filters = dwt_make_filters(wavelet, inverse);
    double covariance[DWT_MAX_TAPS];
    compute_path_covariance(&filters, level, path, covariance);
    // Relative to the bior equivalent, a lifted low band is divided by sqrt 2, and a high band
    // multiplied by it.
    const int sqrt2_exponent = wavelet->scheme == SCHEME_FILTERS ? 0 : level - 2 * (int)path;
    return sqrt(covariance[0]) / pow(inverse ? M_SQRT1_2 : M_SQRT2, sqrt2_exponent);
}

// A detail is the difference of two approximations, each a product over the axes.
double dwt_compute_starlet_gain(int level, int dims) {
    const DwtFilters filters = dwt_make_filters(&dwt_starlet, false);
    double finer[DWT_MAX_TAPS], cross_covariance = 0;
    compute_path_covariance(&filters, level - 1, 0, finer);
    for (int t = 0; t < filters.tap_count; t++)
        cross_covariance += filters.low[t] * finer[abs(t - filters.tap_count / 2)];
    return sqrt(pow(finer[0], dims) - 2 * pow(cross_covariance, dims) +
                pow(dwt_compute_gain(&dwt_starlet, false, level, 0), 2 * dims));
}
