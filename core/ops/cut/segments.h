// Time segments at events, or at regular intervals.
#pragma once

#include "core/context.h"
#include "core/data/axes/coordinates.h"
#include "core/data/dataset/segments.h"

typedef struct {
    Measure every, overlap; // the unit of the overlap may be "%"
    const json_t *events;   // overrides those two: see Source; each may have a "unit"
    const char *label;      // selects the events with this label; or nullptr
    Interval span;          // relative to each event; the default end is the event's end
} SegmentParams;

// Warns about segments that are out of bounds, and fails if none remains. Clears the transform.
bool segments_find(Segments *self, const SegmentParams *params, Dataset *dataset,
                   const Context *context, Error *err);
// Stacks the segments, which must be equally long, along a new first axis of the main array.
bool segments_stack(const Segments *self, Dataset *dataset, Error *err);
// Copies segment `index` into `segment_dataset`, which must be empty.
bool segments_extract(const Segments *self, int64_t index, Dataset *dataset,
                      Dataset *segment_dataset, Error *err);
