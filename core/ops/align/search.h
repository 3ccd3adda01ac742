// Finds the peak of the Pearson correlation over all lags, optionally on binned frames.
#pragma once

#include "core/ops/align/kernels.h"
#include "core/ops/xcorr/correlator.h"

// Contiguous frames on the device. `b_count` is `count` or 1.
typedef struct {
    const char *a, *b;
    int64_t count, b_count;
} FramePairs;

typedef struct {
    int64_t a[FRAME_AXES], b[FRAME_AXES];
    double max_lag[FRAME_AXES]; // 0 for an axis that is not searched
} FrameGeometry;

typedef struct {
    double lag[FRAME_AXES]; // in unbinned samples
    double value, second_peak;
    double means[2], variances[2]; // of the binned frames
} CoarsePeak;

// The caller sets `geometry`, `context` and `bin`, and zero-initializes the other fields.
typedef struct {
    FrameGeometry geometry;
    Context context;
    int64_t bin[FRAME_AXES];
    bool needs_double;
    Correlator correlator;
    Scratch binned[2], surfaces, peaks, moments;
} LagSearch;

bool lag_search_run(LagSearch *self, const FramePairs *frames, CoarsePeak *coarse_peaks,
                    Error *err);
double lag_search_count_lags(const LagSearch *self);
void lag_search_free(LagSearch *self);
