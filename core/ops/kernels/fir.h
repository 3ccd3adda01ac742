// Kaiser-window FIR filters of odd length, with at least 80 dB of stop band.
#pragma once

#include "core/data/array/array.h"

// Size limits of a named kernel: along one axis, and in total.
enum { KERNEL_MAX_TAPS = 1 << 24, KERNEL_MAX_WEIGHTS = 1 << 26 };

// Designs a filter that passes `low` to `high` cycles per sample: `low` is 0 for a low-pass, and
// `high` is 0.5 for a high-pass. The gain at a cut-off is 0.5. `taps` gets `dims` axes, all but the
// last of size 1.
bool fir_design(double low, double high, int dims, Array *taps, Error *err);
// Designs a complex filter with gain 2 on the positive frequencies of the band. Its real part is
// the filter of fir_design.
bool fir_design_analytic(double low, double high, int dims, Array *taps, Error *err);

// Sets `radius` to the number of taps on each side of the centre of fir_design's filter. Fails if
// the order reaches KERNEL_MAX_TAPS.
[[nodiscard]] bool fir_choose_radius(double low, double high, int64_t *radius, Error *err);
// Writes 2 * radius + 1 taps that sum to 1.
void fir_fill_lowpass(double cutoff, int64_t radius, double *taps);

// Returns the filter order for a stop-band attenuation of `decibels` and a transition width of
// `transition` cycles per sample.
double kaiser_estimate_order(double decibels, double transition);
// Returns the unnormalized window for that attenuation, at a `position` from -1 to 1.
double kaiser_evaluate_window(double decibels, double position);
// Returns the tap at `offset` samples from the centre. `cutoff` is in cycles per sample.
double fir_compute_ideal_lowpass(double cutoff, double offset);
