// The data that the steps of a search read and write. Every pointer is a device pointer.
#pragma once

#include "core/ops/detect/field.h"

// Ranks are exclusive prefix sums over items, in two levels so that one pass computes them. One
// item counts at most 64.
enum { RANK_TILE = 1024 };

typedef struct {
    int64_t *tile_offsets;  // (tiles): the count before each tile
    uint16_t *item_offsets; // (items): the count from the start of the tile to the item
} Ranks;

PORTABLE int64_t get_rank(const Ranks *ranks, int64_t item) {
    return ranks->tile_offsets[(uint64_t)item / RANK_TILE] + ranks->item_offsets[item];
}

// The quantity that is counted; each comment names the items.
typedef enum {
    COUNT_HITS,         // words of `hits`
    COUNT_SEGMENTS,     // words of `mask`
    COUNT_ROOTS,        // segments
    COUNT_RETAINED,     // regions
    COUNT_UNSUPPRESSED, // hits
    COUNT_KINDS,
} CountKind;

// A run of ones within one word of the mask. Splitting runs at word boundaries bounds a thread's
// work.
typedef struct {
    uint32_t word;
    uint16_t first, last; // bit indices, inclusive
} Segment;

// The sums over a region, or over a part of one.
typedef struct {
    int64_t first, area;                   // `first` is the index of the first element
    double position[AXES], weighted[AXES]; // sums of coordinates, and of coordinates times values
    double sum, max;
    int64_t low[AXES], high[AXES];
} RegionStats;

// Each field is updated by an atomic minimum, so the order of the threads does not matter.
typedef struct {
    int64_t low[AXES], negated_high[AXES];
    int64_t center_key; // the minimum key so far, or NO_PEAK or UNRESOLVED
} Plateau;

// UNRESOLVED: the plateau is a maximum so far, but extends into the next strip.
enum { NO_PEAK = -2, UNRESOLVED = -1 };

typedef struct {
    int64_t index; // flat index in the entire field
    double value;
} Hit;

// The criteria of select_strongest_peaks.
typedef struct {
    int64_t distance[AXES], top;
} PeakSelection;

PORTABLE bool has_min_distance(const PeakSelection *selection) {
    const int64_t *distance = selection->distance; // peaks are never adjacent
    return max64(distance[AXIS_Z], max64(distance[AXIS_Y], distance[AXIS_X])) > 2;
}

// The strongest of the peaks that map to this slot. `key` and `index` are updated by an atomic
// minimum.
typedef struct {
    int64_t key, index;
    bool is_selected;
} SuppressionSlot;

// See suppression.h.
typedef struct {
    PeakSelection selection;
    int64_t cells[AXES];
    // the columns whose peaks have all competing peaks in the list
    int64_t first_safe_column, end_safe_column;
    SuppressionSlot *slots;
    int64_t slot_count;
    uint8_t *states; // (hits)
    Hit *unsuppressed_hits;
} NonMaximumSuppression;

typedef struct {
    Field field;
    bool has_previous_strip, has_next_strip;
    int64_t first_new_column; // peaks that end before it were listed with the previous strip
    // first column of the first unresolved plateau, minus the strip's width
    int64_t *unresolved_offset;
    Ranks ranks[COUNT_KINDS];

    Word *hits;      // (words): the elements to be listed
    Hit *list;       // (hits), in raster order
    double *offsets; // (hits, dims): the subpixel offset of each peak
    NonMaximumSuppression suppression;

    Word *mask;              // (words): the elements to be labelled
    int connectivity;        // the number of axes along which neighbours may differ at once
    Segment *segments;       // (segments), in raster order
    int32_t *parents;        // (segments): see sets.h
    int32_t *region_indices; // (segments): the region of each, from 0; or its plateau's root
    Plateau *plateaus;       // (segments), used at roots; nullptr for regions

    RegionStats *region_stats; // (regions)
    int64_t min_area;
    RegionStats *retained_regions; // (retained regions), if min_area > 1
    int32_t *edges;  // (rows, 2): the retained region at each end of a strip's row, or -1
    int32_t *labels; // the field's shape
} Workspace;
