// Detects runs of equal values, such as padding and masks, which a noise estimate must exclude.
#pragma once

#include "core/data/array/dtype.h"

// Returns whether long runs cover a substantial fraction of `values`, and the other values form
// contiguous spans like noise, not isolated spikes or edges of clean data. `values` is on the host.
bool flat_runs_are_padding(const void *values, Precision precision, int64_t count);

// Copies the finite values that lie in no run to `out`, which may be `values`. Returns
// their number.
int64_t flat_runs_remove(const void *values, Precision precision, int64_t count, void *out);
