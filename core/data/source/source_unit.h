// A source header may hold a unit of values that is too long for a ValueAxis. Its writer copies
// that unit, unless a stage has invalidated it.
#pragma once

#include "core/data/dataset/dataset.h"

// Does nothing if the dataset has no source header.
void dataset_invalidate_source_unit(Dataset *dataset);
bool dataset_is_source_unit_valid(const Dataset *dataset);
