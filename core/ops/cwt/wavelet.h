// The analytic wavelets, as functions of v: frequency over the wavelet's peak frequency.
#pragma once

#include <math.h>

#include "core/base/numbers.h"
#include "core/ops/cwt/params.h"

#define AMOR_PEAK 6.0
#define BUMP_PEAK 5.0
#define BUMP_HALF_WIDTH 0.6

typedef struct {
    WaveletKind kind;
    double gamma, beta;    // Morse
    double peak;           // radians per sample, at scale 1
    double time_deviation; // Standard deviation in time, in samples at scale 1.
    double cutoff;         // the gain that the smallest scale has at Nyquist
    // Only the real part is used: the Mexican hat is the real part of a Morse wavelet.
    bool is_real;
    double energy; // see wavelet_compute_l2_gain; 0 under the L1 norm
    bool is_frequency_weighted;
    // For amor: change of `peak` per unit of frequency, and the frequency of row 0.
    double peak_slope, top_frequency;
} Wavelet;

// Returns the wavelet of row 0.
Wavelet wavelet_make(const CwtParams *params);

// Returns Psi / 2, which is 1 at the peak. Requires `v` > 0.
PORTABLE double wavelet_compute_gain(const Wavelet *wavelet, double v) {
    if (wavelet->kind == WAVELET_MORSE) {
        const double log_v = log(v);
        return exp(wavelet->beta * (log_v - (exp(wavelet->gamma * log_v) - 1) / wavelet->gamma));
    }
    if (wavelet->kind == WAVELET_AMOR)
        return exp(-0.5 * wavelet->peak * wavelet->peak * (v - 1) * (v - 1));
    const double u = (v - 1) * BUMP_PEAK / BUMP_HALF_WIDTH;
    return fabs(u) < 1 ? exp(1 - 1 / (1 - u * u)) : 0;
}

// Returns the wavelet of the row at `frequency`, in cycles per sample.
PORTABLE Wavelet wavelet_get_for_row(const Wavelet *wavelet, double frequency) {
    Wavelet row_wavelet = *wavelet;
    row_wavelet.peak += wavelet->peak_slope * (frequency - wavelet->top_frequency);
    return row_wavelet;
}

// Returns a row's L2 normalization factor sqrt(s / E), where E is the integral of Psi^2 / 2 pi.
PORTABLE double wavelet_compute_l2_gain(const Wavelet *wavelet, double frequency) {
    const double peak = wavelet_get_for_row(wavelet, frequency).peak;
    const double energy =
        wavelet->kind == WAVELET_AMOR ? (1 + erf(peak)) / sqrt(M_PI) : wavelet->energy;
    return sqrt(peak / (2 * M_PI * frequency) / energy);
}

// Returns half the total gain at `frequency` of the row at `row_frequency`.
PORTABLE double wavelet_compute_response(const Wavelet *wavelet, double frequency,
                                         double row_frequency) {
    const Wavelet row_wavelet = wavelet_get_for_row(wavelet, row_frequency);
    const double v = frequency / row_frequency;
    return wavelet_compute_gain(&row_wavelet, v) * (wavelet->is_frequency_weighted ? v : 1) *
           (wavelet->energy > 0 ? wavelet_compute_l2_gain(wavelet, row_frequency) : 1);
}

// These return the v below and above the peak at which the gain equals `gain`.
double wavelet_find_lower_edge(const Wavelet *wavelet, double gain);
double wavelet_find_upper_edge(const Wavelet *wavelet, double gain);

// Returns an upper bound on the radius, in periods of the peak frequency, that contains all but
// `tolerance` of the wavelet. Infinite for a wavelet that is truncated at frequency 0.
double wavelet_estimate_radius(const Wavelet *wavelet, double tolerance);

// Returns the integral of Psi(w) / w.
double wavelet_compute_admissibility(const Wavelet *wavelet);
