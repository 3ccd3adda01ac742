// The length and density of the arrows of a vector field.
#pragma once

#include "io/plot/draw/markers.h"
#include "io/plot/layout/layout.h"

typedef struct {
    double reference_length; // the length of a long vector, which sets `gain`
    double stride;           // one vector in `stride` is drawn along each axis
    double pitch;            // the distance between arrows, in pixels
    double gain;             // the length in pixels of a unit vector's arrow
} ArrowGrid;

// Chooses the grid for vectors that are `spacing` pixels apart. Reorders `lengths`. The reference
// length is at least `min_length`, which limits the magnification.
ArrowGrid arrows_choose_grid(const FigureLayout *layout, double spacing, double *lengths,
                             int64_t count, double min_length);
StrokeStyle arrows_get_stroke(const ArrowGrid *arrows, Color color, Rect panel);
// Draws the reference arrow and the fraction of vectors shown. A nonzero `invalid_color` adds an
// entry for invalid vectors.
void arrows_draw_legend(FigureLayout *layout, const ArrowGrid *arrows, const char *unit,
                        Color color, Color invalid_color);
