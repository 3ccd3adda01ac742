// Warnings about a peak that may not be the true delay or shift.
#pragma once

#include "core/ops/xcorr/correlator.h"
#include "core/ops/xcorr/problem.h"

// `peaks` come from `correlator`, whose surfaces may be overwritten. A peak at which the
// normalization is known to be unreliable is compared with the Pearson peak, so only those runs
// take longer.
bool xcorr_warn_about_peaks(const XcorrParams *params, const XcorrProblem *problem,
                            Correlator *correlator, const SurfacePeak *peaks, Error *err);
