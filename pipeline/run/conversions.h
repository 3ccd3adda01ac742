// Executes the conversions that a plan inserts before a stage.
#pragma once

#include "pipeline/run/run.h"

// `conversions` is one of the two lists of `stage`.
[[nodiscard]] bool run_conversions(Run *run, const StagePlan *stage, const Conversion *conversions,
                                   Dataset *dataset, Error *err);
