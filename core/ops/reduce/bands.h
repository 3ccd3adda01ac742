// The subbands of a dwt after a cut or a reduction.
#pragma once

#include "core/data/dataset/dataset.h"

// A table of reduced subbands, with columns for any remaining axes, then band, level and value.
extern const ResultKind reduce_result;
// Subbands that were cut or reduced. They have no inverse and no mosaic, but every stage and writer
// still processes all of them or fails.
extern const ResultKind bands_result;

// Converts the result of a dwt to a bands_result.
void bands_clear_inverse(Dataset *dataset);

// Converts the subbands to a table with one row per subband and remaining channel. Subbands that
// still differ in shape become a bands_result.
bool bands_tabulate(Dataset *dataset, Error *err);
