// The parameters of a continuous wavelet transform.
#pragma once

#include <stdint.h>

#include "core/data/array/boundary.h"

typedef enum { WAVELET_MORSE, WAVELET_AMOR, WAVELET_BUMP, WAVELET_MEXH } WaveletKind;
typedef enum { VALUES_COMPLEX, VALUES_MAGNITUDE, VALUES_POWER, VALUES_PHASE } CwtValues;

typedef enum { NORM_L1, NORM_L2 } CwtNorm;

enum { MAX_LISTED_ROWS = 1024 };

// Indexed by the enum values, and terminated by nullptr.
extern const char *const cwt_wavelet_names[];
extern const char *const cwt_values_names[];
extern const char *const cwt_norm_names[];

typedef struct {
    WaveletKind wavelet;
    double gamma, time_bandwidth; // Morse wavelet parameters; 0 selects the defaults, 3 and 60.
    int64_t voices;               // rows per octave
    double fmin, fmax;            // in cycles per unit of time; 0 for no bound
    Boundary boundary;            // symmetric, periodic or zero
    CwtValues values;
    int64_t step; // every step-th column is kept
    CwtNorm norm;
    double cycles[2]; // For amor: cycles at the lowest and highest row; 0 selects the default, 6.
    // Explicit row frequencies, descending, which override `voices`; or nullptr.
    const double *freqs;
    int freq_count;
    double significance; // Probability of the significance level; 0 disables it.
    double lag1;         // Lag-1 autocorrelation of the noise model for `significance`.
    bool has_lag1, is_squeezed;
    // Internal options, used by synchrosqueezing and coherence:
    // Multiplies the gain at each frequency by its ratio to the row frequency.
    bool is_frequency_weighted;
    bool uses_coarse_tolerance; // Truncates the wavelet's tail at the single-precision tolerance.
} CwtParams;

#define CWT_DEFAULTS {.voices = 10, .boundary = BOUNDARY_SYMMETRIC, .step = 1}
