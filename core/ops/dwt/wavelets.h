// The discrete wavelets: JPEG 2000's two, by lifting, and PyWavelets' filter banks.
#pragma once

#include <stdint.h>

enum { DWT_MAX_TAPS = 102 };

typedef enum { SCHEME_CDF53, SCHEME_CDF97, SCHEME_FILTERS } DwtScheme;

typedef struct {
    const char *name;
    DwtScheme scheme;
    int tap_count; // even
    // PyWavelets' dec_lo and rec_lo. A lifted wavelet has those of its bior equivalent, used only
    // for gains.
    const double *analysis, *synthesis;
} DwtWavelet;

// Terminated by an entry whose name is nullptr.
extern const DwtWavelet dwt_wavelets[];

// The cubic B-spline, which smooths; it has no high-pass filter.
extern const DwtWavelet dwt_starlet;

// Returns nullptr if no wavelet has that `name`.
const DwtWavelet *dwt_find_wavelet(const char *name);

// Both filters of a bank, in sample order: coefficient k is sum_t low[t] * x[2k + origin + t], and
// the inverse adds low[t] * coefficient k to that sample.
typedef struct {
    int tap_count;
    double low[DWT_MAX_TAPS], high[DWT_MAX_TAPS];
} DwtFilters;

DwtFilters dwt_make_filters(const DwtWavelet *wavelet, bool inverse);

// Returns the one-axis gain after `level` filters: the white-noise gain or, if `inverse`, the norm
// of the signal synthesized from one coefficient. `path` has a set bit for each high-pass filter,
// the last in bit 0.
double dwt_compute_gain(const DwtWavelet *wavelet, bool inverse, int level, int64_t path);
// Returns the white-noise gain of the starlet detail at `level`.
double dwt_compute_starlet_gain(int level, int dims);
