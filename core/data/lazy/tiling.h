// Chooses the size of the regions in which an array is read, from its producer's constraints and
// the available memory.
#pragma once

#include "core/data/array/array.h"

// Returns the constraints of the array's producer, or none if the array is materialized.
TileConstraints array_get_constraints(const Array *array);
// Whether any region can be read at any time.
bool array_has_random_access(const Array *array);
// Whether the array is computed on `device`, in regions of its present width.
bool array_is_computed_on(const Array *array, Device device);
// Whether materializing it on `device` in floating point would leave later stages too little
// memory.
bool array_exceeds_memory(const Array *array, Device device);
// Whether a stage on `device` that needs several passes should read it again for each.
bool array_prefers_tiles(const Array *array, Device device);

// Returns the bytes of one tile: the preferred size, or less if little memory is available.
int64_t array_get_tile_bytes(const Array *array);
// Returns the elements per C-order chunk for `device`, a multiple of the granularity.
int64_t array_get_chunk_size(const Array *array, Device device);
// Returns the number of columns in a block that spans all rows.
int64_t array_get_block_length(const Array *array);

// A tile of an array of (planes, rows, columns): complete planes, or a column range of one.
typedef struct {
    int64_t plane_count, column_count;
} StripSize;

// Returns the size of a tile of about `bytes`, for planes of `row_count` rows.
StripSize array_get_strip_size(const Array *array, int64_t row_count, int64_t bytes);
// Advances `strip`, which starts zeroed, over planes of the last two axes. False at the end.
bool array_advance_strip(const Array *array, int64_t bytes, Region2D *strip);
