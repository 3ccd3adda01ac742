// Slaney's triangular filters of unit area, which are librosa's default.
#pragma once

#include "core/ops/stft/kernels.h"

// A zero-initialized MelFilters is empty.
typedef struct {
    Array bands, weights;         // The MelBand structs as bytes, and the real weights.
    int64_t first_bin, bin_count; // The range of bins used by any band.
    int64_t empty_band_count;     // Bands that contain no bin.
} MelFilters;

// Writes each band's center frequency to `centers`. Frequencies are in Hz.
bool mel_filters_make(MelFilters *self, const StftParams *params, double rate, double *centers,
                      Error *err);
void mel_filters_free(MelFilters *self);
