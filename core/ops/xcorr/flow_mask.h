// Prepares frames with missing pixels for a displacement field.
#pragma once

#include "core/ops/xcorr/backend.h"

// Allocates `filled` as a real copy of the loaded `frames`, with each missing pixel replaced by the
// local mean. Zeros would create a stationary edge, and bias the nearby vectors towards 0.
bool frames_fill_missing(const Array *frames, const FlowGrid *grid, Precision precision,
                         Array *filled, Error *err);

// Sets `masked` for each window of a plane whose centre, or most of whose area, is missing.
void frames_mark_windows(const Array *frames, int64_t plane, const FlowGrid *grid, bool *masked);
