// Subarrays.
#pragma once

#include "core/data/array/array.h"

// A range along each of the last `dims` axes. Index 0 is the last axis.
typedef struct {
    int dims;
    int64_t first[MAX_DIMS], count[MAX_DIMS];
} Crop;

// Copies `crop`, which must be in bounds, of a materialized array. Coordinates are preserved.
bool array_crop(const Array *array, const Crop *crop, Array *cropped, Error *err);

// These two replace the array with a part of it, which is lazy if the array is. Neither changes
// the axes' coordinates.
// The box may pass the end of a stream of unknown length, which then stays unknown.
[[nodiscard]] bool array_select_box(Array *array, const Box *box, Error *err);
// Keeps the elements at `count` indices along `axis`, each counted from `origin`.
[[nodiscard]] bool array_select_indices(Array *array, int axis, const int64_t *indices,
                                        int64_t count, int64_t origin, Error *err);
