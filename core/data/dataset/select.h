// Selects channels of a dataset, and a range of its last axis.
#pragma once

#include "core/data/dataset/dataset.h"

typedef struct {
    int64_t *channels; // (channel_count), counted from 0; nullptr for all
    int64_t channel_count;
    int64_t first, count; // along the last axis
} Selection;

// The size of the main array's channel axis, which is its first; 1 if it has none.
int64_t dataset_get_channel_count(const Dataset *dataset);

// Replaces the dataset's arrays with the `selection` of the main array, and updates the channel
// names and start time. `selection` must be in bounds, except in a stream of unknown length, which
// stays unknown. A single selected channel has no channel axis.
bool dataset_select(Dataset *dataset, const Selection *selection, Error *err);
