// The peaks, find and regions stages, in one to three dimensions.
//
// Each searches the main array, or its magnitudes, in the array's precision, and produces a table
// with the transform {"name": "peaks", "find" or "regions"}. With several planes, the first column
// is `channel`, from 1. coordinates.h adds the last columns.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/data/statistics/level.h"

extern const ResultKind peaks_result, find_result, regions_result;

// `above` is the level that a value must exceed. With LEVEL_NONE, a peak may have any height, and
// find and regions select the nonzero elements. Sigmas are relative to the median. Statistics are
// computed per plane.
typedef struct {
    Level above;
    Measure min_distance; // required along at least one axis
    int64_t top;          // maximum peak count per plane; 0 for all
    bool is_subpixel;
    bool finds_minima; // search the negated values, to which `above` then applies
    bool has_prominence;
    double prominence; // the minimum
} PeaksParams;

typedef struct {
    Level above;
    int64_t connectivity; // a number of neighbours, or SciPy's 1 to 3; 0 for all the neighbours
    Measure min_area;     // its unit is a length unit
    int area_dims;        // the exponent of that unit
} RegionsParams;

Cost peaks_estimate_cost(const PeaksParams *params, const Dataset *dataset, const Context *context);
Cost find_estimate_cost(const Dataset *dataset, const Context *context);
Cost regions_estimate_cost(const RegionsParams *params, const Dataset *dataset,
                           const Context *context);

// A peak is a connected set of equal interior elements whose other neighbours are all lower. It is
// reported at the member with the least Manhattan distance to the centre of its bounding box; ties
// go to the first. The table is index,time,value or [z,]y,x,value.
bool peaks_run(const PeaksParams *params, Dataset *dataset, const Context *context, Error *err);
bool find_run(Level above, Dataset *dataset, const Context *context, Error *err);

// The table is label,area,y,x,weighted_y,weighted_x,sum,max,top,left,bottom,right in 2-D. Unless
// `context->use` is USE_TEXT, `labels` (int32, on the device) follows as the main array. With a
// data-dependent level, the transform has "thresholds", one per plane. With no level, an integer
// image with several nonzero values is a label image: see labels.h.
bool regions_run(const RegionsParams *params, Dataset *dataset, const Context *context, Error *err);
