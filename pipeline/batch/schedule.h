// Derives the jobs of a run from its plan.
#pragma once

#include "pipeline/batch/batch.h"

// Lists the jobs, and rejects conflicting output paths. It reads no input and writes nothing.
// `batch` must be zero except for `plan` and `result`. The caller frees it, even after a failure.
[[nodiscard]] bool batch_schedule(Batch *batch, Error *err);
