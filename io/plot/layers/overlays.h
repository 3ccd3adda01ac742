// Overlays for time-frequency maps.
#pragma once

#include "io/plot/layers/heatmap.h"
#include "io/plot/layout/layout.h"

// Draws the contour where the magnitude of each row of `map` crosses that row's element of
// `levels`.
void contour_draw(FigureLayout *layout, Rect panel, const Heatmap *map, const double *levels);

// Draws arrows at the angles `phases`, in radians, where `coherence` is high. Both have the same
// shape.
void phase_arrows_draw(FigureLayout *layout, Rect panel, const Heatmap *coherence,
                       const double *phases);
