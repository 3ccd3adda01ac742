// Merges the regions of a plane across the boundaries of its strips.
#pragma once

#include "core/base/list.h"
#include "core/ops/detect/tiles.h"

// The caller sets `regions`, `min_area` and `is_diagonal`, and zero-initializes the other fields.
typedef struct {
    List *regions; // of RegionStats; receives each complete region of at least `min_area`
    int64_t min_area;
    bool is_diagonal;

    Scratch memory;
    int32_t open_count; // regions that touch the last column of the previous strip
} StripMerger;

// Merges the regions that the detector found in the current strip.
bool strip_merger_add(StripMerger *self, Tiles *tiles, Error *err);

// Converts the coordinates of `stats` from the current tile to the entire field.
void translate_region_stats(RegionStats *stats, const Tiles *tiles);
