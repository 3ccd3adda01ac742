// Ranges of a dataset along its time axis.
#pragma once

#include <jansson.h>
#include <stdint.h>

typedef struct {
    int64_t first, count; // the sample range on the time axis
    int64_t number;       // one-based, among all requested segments
    double time;          // the time of the segment's event
    json_t *label;        // nullptr for none
} Segment;

typedef struct {
    Segment *items; // from memory_alloc
    int64_t count;
    int time_axis_index;  // in the main array
    int64_t start_offset; // of the first sample from its event, in samples
    int64_t hop;          // samples between regular segments; 0 for events
} Segments;
