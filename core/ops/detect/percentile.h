// Exact quantiles of a plane, which need not fit in memory.
#pragma once

#include "core/ops/detect/tiles.h"

// Computes the quantile `fraction` as numpy.quantile does, of the values or, if `centre` is not
// nullptr, of their distances from `*centre`. `result` is NaN if all values are missing.
bool compute_plane_quantile(Tiles *tiles, int64_t plane, const double *centre, double fraction,
                            double *result, Error *err);
