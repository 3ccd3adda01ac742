// A second search, on high-passed frames. A stationary background, such as a vignette, biases the
// peak of the unfiltered frames towards lag 0.
#pragma once

#include "core/ops/align/shifts.h"
#include "core/ops/conv/plan.h"

typedef struct {
    FrameGeometry geometry;     // of the unfiltered frames
    int64_t radius[FRAME_AXES]; // of the moving average that is subtracted
    ShiftFinder finder;         // of the filtered frames, which are 2 * radius shorter
    ConvPlan plans[2];          // for A and B, made on first use
    Scratch filtered[2];
} DetailFinder;

DetailFinder detail_finder_make(const FrameGeometry *geometry, const Context *context);
// Replaces each of `shifts`, from shift_finder_run, that a stationary background has biased.
[[nodiscard]] bool detail_finder_correct(DetailFinder *self, const FramePairs *frames,
                                         Shift *shifts, Error *err);
void detail_finder_free(DetailFinder *self);
