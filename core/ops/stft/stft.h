// The short-time Fourier transform, its inverse, and Welch's spectrum, as stages.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/ops/stft/params.h"

extern const ResultKind stft_result;

Cost stft_estimate_cost(const StftParams *params, const Dataset *dataset, const Context *context);

// The dataset becomes `freq`, ascending, and `cfs` (..., freq, time), whose column i is centred on
// sample i * hop. The transform is {"name": "stft", "window", "hop", "taper", "values", "mel",
// "samples", "complex_input", "bin_width"}.
bool stft_run(const StftParams *params, Dataset *dataset, const Context *context, Error *err);

// Bins missing from the coefficients are treated as 0.
bool istft_run(Dataset *dataset, const Context *context, Error *err);

typedef struct {
    int64_t window; // 0 for the whole signal
    Taper taper;
    SpectrumValues values;
} SpectrumParams;

Cost spectrum_estimate_cost(const SpectrumParams *params, const Dataset *dataset,
                            const Context *context);
// The dataset becomes the plain arrays `freq` and `data` (..., freq).
bool spectrum_run(const SpectrumParams *params, Dataset *dataset, const Context *context,
                  Error *err);
