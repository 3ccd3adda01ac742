// Data whose axes were permuted since they were read. The coordinates in the source's header then
// name the wrong axes, so a writer must not copy them.
#pragma once

#include "core/data/dataset/dataset.h"

// Marks the source header, if there is one, when the main array's roles differ from `before`.
void dataset_record_transposition(Dataset *dataset, const Axes *before);
bool dataset_is_transposed(const Dataset *dataset);
