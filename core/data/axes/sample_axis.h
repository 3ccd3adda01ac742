// The axis along which a signal is sampled.
#pragma once

#include "core/data/axes/axes.h"

// Returns whether `axis` is time, or the spatial axis of a 1-D profile such as depth. The latter
// has a rate, unlike the x axis of an image.
static inline bool axis_is_sample_axis(const Axis *axis) {
    return axis->role == ROLE_TIME || (axis->role == ROLE_X && axis->rate > 0);
}
