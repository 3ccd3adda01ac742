// Converts a dataset to the fields that are searched. An array that is computed lazily, or too
// large for memory, is searched one tile at a time: a few planes, or a range of columns of one
// plane. Any other array is a single tile.
#pragma once

#include "core/base/progress.h"
#include "core/data/dataset/dataset.h"
#include "core/data/lazy/region.h"
#include "core/data/lazy/tiling.h"
#include "core/ops/detect/detector.h"

// Sets all members of `field` except `data`.
bool field_describe(const Dataset *dataset, const Context *context, Field *field, Error *err);

// The finest division that a search supports.
typedef enum { DIVIDE_NOT, DIVIDE_INTO_PLANES, DIVIDE_INTO_STRIPS } Division;

typedef struct {
    Detector detector;    // its field is the current tile, as real values converted losslessly
    Region2D tile_region; // the position of the current tile
    Field full_field;
    Array *array;
    Axes axes; // the axes of `array`, for measuring distances and areas
    bool is_tiled;
    bool skips_padding;                // tiles_visit on the host omits padding: see flat_runs.h
    int64_t plane_count, column_count; // of a full tile
    RegionReader reader;
    Scratch magnitudes;
    ProgressCounter *progress; // counts elements
} Tiles;

// The caller must call tiles_close, even on failure.
bool tiles_open(Tiles *tiles, Dataset *dataset, Division division, const Context *context,
                Error *err);
void tiles_close(Tiles *tiles);

static inline bool tiles_are_strips(const Tiles *tiles) {
    return tiles->column_count < tiles->full_field.size[AXIS_X];
}

// Makes the tile at `plane` and `column` the current one. It has fewer than `column_count` columns
// at the end of the array.
bool tiles_read(Tiles *tiles, int64_t plane, int64_t column, int64_t column_count, Error *err);

// Converts `index` from the current tile to the entire field.
static inline int64_t tiles_get_global_index(const Tiles *tiles, int64_t index) {
    return region2d_get_element_index(&tiles->tile_region, tiles->full_field.size[AXIS_X], index);
}

// Receives the values of a plane, one `part` at a time. `detector` is for the device that holds
// `part`.
typedef bool PlaneVisitor(void *state, Detector *detector, const Field *part, Error *err);

// Visits `plane`, which must be in the current tile unless the tiles are strips. Missing values are
// omitted.
bool tiles_visit(Tiles *tiles, int64_t plane, bool on_host, PlaneVisitor *visit, void *state,
                 Error *err);
