// Detects outputs that would overwrite an input or each other.
#pragma once

#include "pipeline/batch/batch.h"

// Removes from the inputs the files that an earlier run of this command wrote into an input
// directory.
bool exclude_earlier_outputs(Batch *batch, Error *err);

// Fails if an output path conflicts with an input or another output, or if a pipe would be read
// more than once.
bool validate_batch_paths(Batch *batch, Error *err);
