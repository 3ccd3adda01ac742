// The prominences and widths of a signal's peaks, as SciPy defines them. Runs on the host.
#pragma once

#include "core/base/error.h"
#include "core/ops/detect/work.h"

// `peaks` must be in raster order. A missing value is infinite, and bounds the search like the end
// of a row.
bool measure_prominences(const Field *field, const Hit *peaks, int64_t count, double *prominences,
                         Error *err);
// Returns the width in samples, at half of `prominence` below the peak.
double measure_peak_width(const Field *field, const Hit *peak, double prominence);
