// --fmin and --fmax.
#pragma once

#include "core/data/dataset/dataset.h"
#include "pipeline/options/measure.h"

// Each is 0 if it is not given.
typedef struct {
    Measure fmin, fmax;
} Band;

// Returns a usage error unless `fmin` is below `fmax`, or equal to it with `allows_equal`.
bool band_check(const Band *band, bool allows_equal, Error *err);
// Converts the band to cycles per time unit of `dataset`.
bool band_resolve(const Band *band, const Dataset *dataset, double *low, double *high, Error *err);
