// Finds and selects single elements, tile by tile.
#pragma once

#include "core/base/list.h"
#include "core/ops/detect/cuts.h"
#include "core/ops/detect/detect.h"

// The measurements of a peak that need its tile's data.
typedef struct {
    int64_t index;
    double offsets[AXES]; // subpixel offsets along the searched axes
    double prominence, width;
} PeakShape;

// The caller sets `params`, `finds_peaks`, `selection` and `tiles`. The lists start empty.
typedef struct {
    const PeaksParams *params;
    bool finds_peaks; // if false, finds every element above the level
    PeakSelection selection;
    Tiles *tiles;

    List hits;   // of Hit, in the table's order
    List shapes; // of PeakShape, one per hit, with `is_subpixel` or `has_prominence`
} PointSearch;

bool search_points(PointSearch *self, const CutRequest *request, const Context *context,
                   Error *err);
