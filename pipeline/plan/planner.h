// Makes a plan from a pipeline.
#pragma once

#include "pipeline/plan/plan.h"

// Validates the pipeline and fills the zeroed `plan`, without reading an input. `input` replaces
// the pipeline's paths unless it is nullptr. With `returns_dataset`, the result is not written. The
// plan borrows `pipeline` and `input`, and is to be freed even after a failure.
[[nodiscard]] bool plan_create(Plan *plan, const Pipeline *pipeline, const Dataset *input,
                               bool returns_dataset, Error *err);
void plan_free(Plan *plan);
