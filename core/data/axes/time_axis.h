// The time coordinates of a dataset's source.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns the source's time axis, at any index. Without one, returns its last axis if that is
// unnamed or a sample axis, or else Source.frame_time.
Axis *dataset_get_time_axis(const Dataset *dataset);

// The source's last axis if it is time or unnamed; otherwise an axis that counts samples.
const Axis *dataset_get_sample_axis(const Dataset *dataset);
// Returns a copy of that axis with ROLE_TIME, for use in a result.
Axis dataset_make_time_axis(const Dataset *dataset);

// The axis of a transform along the source's last axis: the same, except that an axis of space
// keeps its coordinates, so that frequencies are in cycles per unit of length.
Axis dataset_make_signal_axis(const Dataset *dataset);
// Returns the samples per unit of that axis, which is positive.
double dataset_get_signal_rate(const Dataset *dataset);

// Sets the rate of dataset_get_time_axis. An unnamed last axis becomes time, and an unnamed first
// axis the channel. A start in samples becomes one in seconds.
void dataset_set_rate(Dataset *dataset, double rate);

// For a stage along the rows of a still image: gives them the rate that was set for the image.
void dataset_apply_rate_to_rows(Dataset *dataset);
