// The cone of influence: for each column, the frequency below which edge effects are significant.
#pragma once

#include "core/data/dataset/dataset.h"
#include "core/ops/cwt/rows.h"

// Adds the arrays `freq` and `coi`, in cycles per unit of time.
bool cwt_add_frequencies(Dataset *result, const CwtParams *params, const CwtRows *rows,
                         int64_t sample_count, double rate, Error *err);
