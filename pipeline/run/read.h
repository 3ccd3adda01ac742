// Reads an input according to the plan.
#pragma once

#include "pipeline/run/run.h"

// Fills the empty `dataset` from run->input, ready for the first stage's conversions.
[[nodiscard]] bool run_read_input(Run *run, Dataset *dataset, Error *err);

// While a GPU initializes, materializes data that the first stage would otherwise read lazily.
[[nodiscard]] bool run_read_ahead(const Run *run, Dataset *dataset, Error *err);
