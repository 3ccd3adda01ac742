// Conversion between a source's values and the integers that cdf53 operates on.
#pragma once

#include "core/data/dataset/dataset.h"

// Converts `data` to `dtype`, int32 or int64, with headroom for growth: PCM audio is scaled to its
// integer samples, and other values are unscaled. uint8 and uint16 pixels are not converted. Fails
// on fractional values.
bool integers_from_source(Array *data, const Dataset *source, DType dtype, Error *err);

// Converts `data` back to the source's `dtype`. An integer dtype is restored only if every value
// fits.
bool integers_to_source(Array *data, const Dataset *source, DType dtype, Error *err);
