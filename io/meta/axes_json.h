// Axes as JSON: in `meta`, in a TIFF's description and from `gsig info`.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns a new list with an object for each axis. Keys with default values are omitted.
json_t *axes_to_json(const Axes *axes);
// Returns a new object with the quantity and the unit, or nullptr if both are unset.
json_t *values_to_json(const ValueAxis *values);
// Returns false if `list` or `values` is malformed. `values` may be nullptr. `dataset` takes
// ownership of the labels.
bool axes_from_json(const json_t *list, const json_t *values, Dataset *dataset, Axes *axes);

bool is_list_of_strings(const json_t *list);

json_t *axis_order_to_json(const AxisOrder *order);
// Empty unless `names` is a list of axis names.
AxisOrder axis_order_from_json(const json_t *names);
