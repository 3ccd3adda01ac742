// Runs an input through the stages of a plan.
#pragma once

#include "pipeline/run/run.h"

// Reads run->input, and runs the stages before `end`.
[[nodiscard]] bool run_input(Run *run, int end, Dataset *dataset, Error *err);
[[nodiscard]] bool run_stages(Run *run, int first, int end, Dataset *dataset, Error *err);
// Converts `dataset` for a stage and resolves it, so that its operator can run with `context`.
[[nodiscard]] bool run_prepare_stage(Run *run, const StagePlan *stage, Dataset *dataset,
                                     Context *context, Error *err);
