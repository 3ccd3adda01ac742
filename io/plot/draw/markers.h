// Anti-aliased lines, arrows and rings.
#pragma once

#include "io/plot/draw/canvas.h"

// A position in pixels. Integer coordinates are pixel centres.
typedef struct {
    double x, y;
} Point;

typedef struct {
    double thickness; // the line width in pixels
    Color color;
    Rect clip; // nothing is drawn outside it
} StrokeStyle;

// An arrow that is too short for a head is drawn as a dot.
void marker_draw_arrow(Canvas *canvas, Point tail, Point tip, const StrokeStyle *stroke);
void marker_draw_line(Canvas *canvas, Point from, Point to, const StrokeStyle *stroke);
void marker_draw_ring(Canvas *canvas, Point center, double radius, const StrokeStyle *stroke);
