// --column: selects one column of a table, or one array of a result, as a separate dataset.
#pragma once

#include "core/data/dataset/dataset.h"

// Reduces `dataset` to the array or channel `name`, as plain data with its unit and coordinates. If
// `name` is unknown, the error lists the valid names.
[[nodiscard]] bool select_column(const char *name, Dataset *dataset, Error *err);

// Fails for a table, and lists the columns that `option` can select for `operator_name`.
[[nodiscard]] bool reject_table(const char *operator_name, const char *option,
                                const Dataset *dataset, Error *err);

// Reduces `dataset` to the band that --array selected, as plain data. Does nothing if none is
// selected.
[[nodiscard]] bool isolate_selected_band(Dataset *dataset, Error *err);
