// The decimated DWT, which halves the size at each level.
#pragma once

#include "core/context.h"
#include "core/ops/dwt/layout.h"

// Adds the bands of the dataset's main array to `result`.
bool decimated_split(const DwtLayout *layout, Dataset *dataset, const Context *context,
                     Dataset *result, Error *err);
// Reconstructs the approximation of `level` (0 is the source) into `data`, whose dtype and shape
// are set.
bool decimated_join(const DwtLayout *layout, Dataset *bands, int level, const Context *context,
                    Array *data, Error *err);

// Returns the dtype in which the bands are computed: real, or integer for cdf53.
DType dwt_get_working_dtype(const Dataset *dataset, const DwtLayout *layout, Precision precision);
