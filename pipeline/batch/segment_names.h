// Prevents segments of different inputs, or of one, from being written to the same path.
#pragma once

#include "pipeline/batch/batch.h"

// Before any work: fails if {} and {segment} join into the same name for two of the inputs, in any
// shard. `order` holds the indices of all inputs, sorted by stem.
[[nodiscard]] bool segment_names_validate_pattern(const Batch *batch, const uint32_t *order,
                                                  Error *err);

// Reserves the output path of each segment for input `input_index`. Fails if a path is an input, or
// is reserved for another segment. It is thread-safe, and a job may repeat it when it is retried.
[[nodiscard]] bool segment_names_reserve(const Batch *batch, int64_t input_index,
                                         const Segments *segments, Error *err);
