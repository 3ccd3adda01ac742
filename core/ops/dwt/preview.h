// An approximation as a smaller copy of its source.
#pragma once

#include "core/ops/dwt/layout.h"

// Removes from `approx` the margin and the gain (sqrt 2 per axis and level) of a filter bank's
// approximation at `level`, leaving ceil(length / 2^level) samples. JPEG 2000 approximations have
// neither.
bool dwt_make_preview(const DwtLayout *layout, int level, Array *approx, Error *err);
// Returns the position of the preview's first sample on each axis, in source samples.
double dwt_get_preview_origin(const DwtLayout *layout, int level);
