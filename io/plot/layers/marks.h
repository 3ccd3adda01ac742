// The rows of a table, drawn over a figure's panels as points, boxes or ridges.
#pragma once

#include "io/plot/layout/axis_scale.h"
#include "io/plot/layout/layout.h"

// Draws `rows` on the panels. If `y` is nullptr, the panels are line plots with the limits
// `values`. With several panels, a row that has a channel is drawn only on that panel.
// `has_light_background` selects dark marks.
bool marks_draw(FigureLayout *layout, const json_t *rows, const AxisScale *x, const AxisScale *y,
                Range values, bool has_light_background, Error *err);
