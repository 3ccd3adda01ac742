// Wavelet packets of signals: both halves of every level are split again.
#pragma once

#include "core/context.h"
#include "core/ops/dwt/layout.h"

// Adds the nodes to `result`. Consumes `source`.
bool packets_split(const DwtLayout *layout, Array *source, const Context *context, Dataset *result,
                   Error *err);
// Reconstructs the signal into `data`, whose dtype and shape are set.
bool packets_join(const DwtLayout *layout, Dataset *nodes, const Context *context, Array *data,
                  Error *err);
// Replaces `nodes` with plain data (..., freq, time): the node magnitudes, aligned with the source
// in time.
bool packets_make_magnitude_map(Dataset *nodes, Error *err);
