// Relations between the arrays of a dataset, for stages that accept any array. Besides value
// arrays, there are auxiliary arrays: coordinates, the cone of influence, and data for the inverse
// transform.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns whether the dataset holds the subbands of a dwt.
bool dataset_has_subbands(const Dataset *dataset);
// Returns whether `array` is the main array, a subband, or a non-auxiliary array of the main shape.
bool dataset_is_value_array(const Dataset *dataset, const Array *array);
// Returns the axis of `array` that corresponds to `axis_index` of the main array, or -1.
int dataset_find_matching_axis(const Dataset *dataset, const Array *array, int axis_index);

// Returns whether both have integer pixels of different bit depths. Audio is always scaled to 1.
bool dataset_bit_depths_differ(const Dataset *a, const Dataset *b);

// Invalidates pointers to the arrays after `index`.
void dataset_remove(Dataset *dataset, int index);
// Removes the arrays that do not share their axes with the main one.
void dataset_drop_unrelated_arrays(Dataset *dataset);
// Turns a transform's result into plain, non-invertible data with the same axes.
void dataset_clear_transform(Dataset *dataset);
// Removes the significance levels, after an edit that invalidates them.
void dataset_clear_significance(Dataset *dataset);
// Clears the source's sample format, after the values have left its range.
void dataset_clear_bit_depth(Dataset *dataset);
// Also clears the source header and frame time, for a result that is not on the file's grid.
void dataset_clear_file_metadata(Dataset *dataset);
// Marks the values as non-integer: TIFF output then stores floats, and PNG keeps its bit depth.
void dataset_mark_fractional(Dataset *dataset);
// Records the coordinates of a removed axis in the source header, for the writer of that format.
void dataset_record_dropped_axis(Dataset *dataset, const Axis *axis);
// Reads that record. Returns false if no dropped axis had `role`, or was unnamed with that name.
bool dataset_get_dropped_axis(const Dataset *dataset, Role role, Axis *axis);
