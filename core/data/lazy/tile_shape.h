// Chooses the shape of a local operator's output tiles.
#pragma once

#include "core/data/lazy/local.h"

// The outermost axis along which input boxes overlap, counted from the last; -1 if there is none.
int local_find_outermost_halo(const LocalOperator *local, const Array *input);

// The constraints of the operator's output.
TileConstraints local_get_constraints(const LocalOperator *local, const Array *input);

// Divides an output region of shape `region` into tiles that stay in cache where that is cheap, and
// whose input and output take at most `max_bytes`.
Shape local_choose_tile_shape(const LocalOperator *local, const Array *input, const Shape *region,
                              int64_t preferred_bytes, int64_t max_bytes);
// The largest tile of one plane that the operator's fits_memory accepts.
Shape local_choose_fixed_tile_shape(const LocalOperator *local, const Array *input);
