// Converts a Level to the range of selected values in each plane.
#pragma once

#include "core/data/dataset/dataset.h"
#include "core/data/statistics/level.h"
#include "core/ops/detect/tiles.h"

typedef struct {
    Cut *values;   // from memory_alloc; the caller frees it, even after a failure
    int64_t count; // 1 if all planes share a cut, else one per plane
} Cuts;

typedef struct {
    Level level;
    Cut default_cut;   // used with LEVEL_NONE
    Quantity quantity; // of the values
    bool is_integer;   // whether the input had an integer dtype
    json_t *transform; // receives "thresholds" if they are computed from the data
} CutRequest;

// Chooses the cuts for the planes of the tile that begins at `plane`. Unless the tiles are strips,
// also makes that tile the current one.
bool cuts_choose(Cuts *cuts, const CutRequest *request, Tiles *tiles, int64_t plane,
                 const Context *context, Error *err);
