// Compares the units of single channels between the inputs of a joined table.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns a new object {"units": {channel name: unit}, "is_uniform": whether all values have one
// unit}.
json_t *channel_units_describe(const Dataset *input);
// Fails if a channel has different units in `input` and `first`, unless both are uniform, in which
// case the columns are converted. Either argument may be nullptr.
[[nodiscard]] bool channel_units_check(const json_t *first, const json_t *input, Error *err);
