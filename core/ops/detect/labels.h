// The regions of a label image: one per nonzero value, whether or not its elements are connected.
#pragma once

#include "core/base/list.h"
#include "core/data/array/array.h"
#include "core/ops/detect/work.h"

// Returns whether any plane of the loaded integer `array` has two different nonzero values.
bool labels_are_distinct(const Array *array, const Field *field);

// Appends RegionStats to `regions`, ordered by plane and label. `max` holds the label. `field` must
// be on the host.
[[nodiscard]] bool labels_measure(const Field *field, int64_t min_area, List *regions, Error *err);

// Fills an integer array of the field's shape with the labels that `regions` lists, and 0
// elsewhere.
void labels_write(const Field *field, const List *regions, Array *labels);
