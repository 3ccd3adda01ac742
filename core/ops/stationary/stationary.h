// The undecimated transforms: stationary and starlet.
#pragma once

#include "core/context.h"
#include "core/ops/dwt/layout.h"

// Adds the bands to `result`. Consumes `source`. If an inverse follows, the bands are deferred.
bool stationary_split(const DwtLayout *layout, Array *source, const Context *context,
                      Dataset *result, Error *err);
// Reconstructs the source into `data`, whose dtype and shape are set.
bool stationary_join(const DwtLayout *layout, Dataset *bands, const Context *context, Array *data,
                     Error *err);
// Aligns each band with the source and removes its margins. The result is not invertible.
bool stationary_trim(Dataset *bands, Error *err);
