// Estimates the shift of each frame relative to its reference.
#pragma once

#include "core/ops/align/search.h"

enum { MIN_SEARCH_SIZE = 8 }; // samples along an axis

typedef struct {
    double lag[FRAME_AXES];       // frame[k + lag] is reference[k]; 0 unless `is_valid`
    double value;                 // the Pearson coefficient
    double curvature[FRAME_AXES]; // of the peak, relative to `value`; 0 unless `is_valid`
    bool is_valid;
} Shift;

typedef struct {
    LagSearch binned_search, full_search;
    Scratch candidates, coarse_peaks, comparisons[2],
        sums[2]; // in both arrays, [0] is on the host and [1] on the device
} ShiftFinder;

ShiftFinder shift_finder_make(const FrameGeometry *geometry, const Context *context);
bool shift_finder_run(ShiftFinder *self, const FramePairs *frames, Shift *shifts, Error *err);
void shift_finder_free(ShiftFinder *self);
