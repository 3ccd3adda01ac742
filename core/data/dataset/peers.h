// The arrays that an edit of the values applies to.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns whether `array` is the main array or a peer: a subband, or another component of a vector
// field. A secondary phase array is not a peer, and there are none if --array selected the main
// one.
bool array_is_peer(const Dataset *dataset, const Array *array);
