// The figure of 2-D data: a heat map, with a panel for each channel.
#pragma once

#include "io/plot/layout/layout.h"

typedef struct {
    const char *kind, *overflow_hint; // as in a LayoutPlan
    bool has_two_planes; // each channel has a positive-frequency and a negative-frequency plane
    bool disables_grid;  // set if the panels are unlikely to be channels
} MapPlan;

// Draws the last two axes of the main array, and the cone of influence if the dataset has `coi`.
bool mapplot_draw_with_plan(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                            MapPlan plan, Error *err);
bool mapplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options, Error *err);
