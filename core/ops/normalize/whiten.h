// Spectral whitening: divides a signal's spectrum by the square root of its Welch density estimate.
#pragma once

#include "core/context.h"
#include "core/data/array/array.h"

// Whitens a real array along `axis_index`, with Hann windows of length `window` and 50% overlap.
// Each end is tapered over a quarter of a window. Noise is scaled to unit variance.
bool whiten_axis(Array *array, int axis_index, Measure window, const Context *context, Error *err);
