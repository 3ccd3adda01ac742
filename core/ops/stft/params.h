// The parameters of a short-time Fourier transform or a spectrum.
#pragma once

#include "core/ops/cwt/params.h"

typedef enum { TAPER_HANN, TAPER_HAMMING, TAPER_BLACKMAN, TAPER_RECT } Taper;
typedef enum { SPECTRUM_DENSITY, SPECTRUM_AMPLITUDE } SpectrumValues;

// Indexed by the enum values, and terminated by nullptr.
extern const char *const taper_names[];
extern const char *const spectrum_values_names[];

typedef struct {
    int64_t window, hop; // in samples
    Taper taper;
    CwtValues values;
    double fmin, fmax; // in cycles per unit of time; 0 for no bound
    int64_t mel;       // Number of mel bands; 0 for linear bins.
} StftParams;

// Returns point `i` of a periodic taper of `window` points.
double taper_evaluate(Taper taper, int64_t window, int64_t i);
