// Draws a matrix as colours. Each value is drawn exactly, at the pixel nearest its position. Rows
// that share a pixel are reduced to their maximum, and pixels between values are interpolated.
#pragma once

#include "io/plot/draw/colormap.h"

typedef struct {
    const double *values; // (row_count, column_count); the outer columns lie on the area's edges
    // (row_count), increasing from 0 at the top of the area to 1 at the bottom
    const double *row_positions;
    int64_t row_count, column_count; // column_count is at most the area's width
} Heatmap;

bool heatmap_draw(Canvas *canvas, Rect area, const Heatmap *map, const ColorScale *scale,
                  Error *err);
// Draws with nearest-neighbour interpolation. Missing values are grey.
void heatmap_draw_cells(Canvas *canvas, Rect area, const Heatmap *map, const ColorScale *scale);

// The next two functions require a loaded array, and use the magnitudes of complex values.

// Uses --cmap and --clim if given, and otherwise `default_colormap` and the range of `array`.
bool heatmap_choose_scale(ColorScale *scale, const Array *array, const FigureOptions *options,
                          const char *default_colormap, Error *err);
// Draws `plane` of the last two axes, scaled to `area`, with its first row at the top.
bool heatmap_draw_plane(Canvas *canvas, Rect area, const Array *array, int64_t plane,
                        const ColorScale *scale, Error *err);
