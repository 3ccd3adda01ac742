// The bands of a discrete transform nested in one array, as pywt.coeffs_to_array lays them out.
#pragma once

#include "core/ops/dwt/layout.h"

typedef struct {
    Array *array;
    int level, code;
    // Position in the mosaic on each transformed axis, last axis first.
    int64_t corner[DWT_MAX_DIMS];
} Tile;

typedef struct {
    DwtLayout layout;
    Shape shape; // batch axes in front
    int count;
    Tile tiles[DWT_MAX_ARRAYS]; // in the order of the dataset's arrays
} Mosaic;

// Validates a DWT dataset, and computes the position of each band. Equal-sized bands are trimmed
// and form a grid. If `selected_band` is not nullptr, the mosaic has only that band.
bool mosaic_plan(Dataset *dataset, const Array *selected_band, Mosaic *mosaic, Error *err);

// Replaces the dataset's arrays with the mosaic, with zeros in the gaps between bands. Equal-sized
// bands are instead stacked on a new first axis, as plain data.
bool mosaic_assemble(Dataset *dataset, Error *err);
