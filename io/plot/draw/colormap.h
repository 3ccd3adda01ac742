// Colour maps, and the scale that maps a value to an index in one.
#pragma once

#include "io/plot/draw/canvas.h"

enum { COLORMAP_SIZE = 256 };

// The tables are in the order of colormap_names.
extern const Color colormap_tables[][COLORMAP_SIZE];

typedef struct {
    const Color *colors;   // (COLORMAP_SIZE)
    double low, high;      // the limits, in display units
    double decibel_factor; // dB per decade: 20 or 10; 0 for a linear scale
    bool is_angular;       // values are radians, and wrap at pi
    bool is_diverging;     // a pixel that covers several values shows the one of largest magnitude
} ColorScale;

// Returns nullptr and sets a usage error if `name` is unknown.
const Color *colormap_find(const char *name, Error *err);
