// The row frequencies of a transform.
#pragma once

#include "core/base/error.h"
#include "core/ops/cwt/wavelet.h"

typedef struct {
    int count;
    double top_frequency; // Frequency of row 0, in cycles per sample.
    double voices;
    // `count` explicit frequencies in units of `rate`, which override `voices`; or nullptr.
    const double *list;
    double rate;
} CwtRows;

// `rate` is in the units of params->fmin and fmax. Fails if their band holds no row.
bool cwt_rows_choose(CwtRows *rows, const CwtParams *params, int64_t sample_count, double rate,
                     Error *err);

// Returns the frequency of `row` in cycles per sample.
PORTABLE double cwt_get_row_frequency(const CwtRows *rows, int row) {
    return rows->list ? rows->list[row] / rows->rate
                      : rows->top_frequency * exp2(-row / rows->voices);
}

// Returns the wavelet of row 0, with `peak_slope` set if the cycle count varies by row.
Wavelet cwt_rows_make_wavelet(const CwtRows *rows, const CwtParams *params);

// Returns whether `frequency` is in [`fmin`, `fmax`] within a rounding tolerance. A bound of 0 is
// ignored.
bool cwt_is_in_band(double frequency, double fmin, double fmax);
