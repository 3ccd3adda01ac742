// Missing values that arise between stages.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"

// Determines whether a stage produced missing values in `array`, and warns if they are unintended.
// The warning names `subject`.
[[nodiscard]] bool detect_missing_values(const char *subject, Array *array, Error *err);
// Scans every array, and replaces its missing values with NaN.
[[nodiscard]] bool mark_missing_values(const Context *context, Dataset *dataset, Error *err);
// Fails if any array has a missing value.
[[nodiscard]] bool reject_missing_values(const char *operator_name, Dataset *dataset, Error *err);
