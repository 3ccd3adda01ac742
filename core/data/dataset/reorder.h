// Transposes an array to the axis order that stages require, and restores the original order.
#pragma once

#include "core/data/dataset/dataset.h"

// Each function transposes the main array, and any other with its shape and axis names. None reads
// an array that is in order already.

// Moves channels and other batch axes to the front, and puts z, y and x in that order.
[[nodiscard]] bool dataset_order_axes(Dataset *dataset, Error *err);

// Moves trailing batch axes, and trailing unnamed axes that follow time, to the front.
[[nodiscard]] bool dataset_move_batch_first(Dataset *dataset, Error *err);
// If the last axis is unnamed, moves the axes that follow y and x to the front.
[[nodiscard]] bool dataset_move_plane_last(Dataset *dataset, Error *err);
// Moves the time axis, if there is one, to the end.
[[nodiscard]] bool dataset_move_time_last(Dataset *dataset, Error *err);
// Moves the time axis of a movie, which has y and x, in front of the axes of space.
[[nodiscard]] bool dataset_move_time_before_space(Dataset *dataset, Error *err);
// Undoes those moves, if the dataset is plain data that have the same axes as before them.
[[nodiscard]] bool dataset_restore_axis_order(Dataset *dataset, Error *err);
