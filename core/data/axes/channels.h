// The channel axis of an array, and its names.
#pragma once

#include <jansson.h>

#include "core/data/axes/axes.h"

// Returns whether --channel can select along the first axis: it must not be time, and must precede
// the axes that stages operate on. Of unnamed axes, stages operate only on the last.
bool axes_have_channels(const Axes *axes);

// The labels of the first axis, or else the name of the only channel; nullptr if there is neither.
json_t *axes_get_channel_names(const Axes *axes);
// The dataset must own `names`.
void axes_set_channel_names(Axes *axes, json_t *names);
