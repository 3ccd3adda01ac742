// Draws a signal as a line. A long signal is drawn as its min/max envelope.
#pragma once

#include "io/plot/layout/ticks.h"

// The minimum and maximum of each of `bin_count` equal intervals of each row of an array.
typedef struct {
    // (row_count, component_count, bin_count); low > high if a bin has no finite value
    Range *extremes;
    int64_t row_count, bin_count;
    int component_count; // 2 for complex data: real, imaginary
} Envelope;

// Streams `array` once, and computes its envelope at the resolution of `width` pixels.
bool envelope_read(Envelope *envelope, Array *array, int width, Error *err);
void envelope_free(Envelope *envelope);

// Returns the range of all rows; low > high if there is no finite value.
Range envelope_get_range(const Envelope *envelope);

typedef struct {
    const Range *extremes; // (bin_count), from an envelope that was read for this area's width
    int64_t bin_count;
    Range limits; // the values at the area's bottom and top
    float thickness;
    Paint paint;
} Trace;

bool trace_draw(Canvas *canvas, Rect area, const Trace *trace, Error *err);
