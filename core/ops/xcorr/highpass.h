// Subtracting a moving average from the images of a correlation, on the host.
#pragma once

#include "core/data/array/array.h"

// Replaces each slice of a loaded (depth, height, width) float64 array with its difference from
// the mean within `radius` pixels. A boundary would add a stationary edge, so the result lacks
// `radius` pixels on each side. NaN is missing, and so is a result that borders a masked area.
[[nodiscard]] bool xcorr_highpass_slices(Array *slices, int64_t radius, Error *err);

// Returns the number of pixels per independent value in the high-passed `slices`; at least 1.
double xcorr_estimate_correlation_area(const Array *slices);
