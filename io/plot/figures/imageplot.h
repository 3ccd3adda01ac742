// The figure of an image: axes, a colour bar, and a panel for each channel unless the image is RGB.
#pragma once

#include "io/plot/layout/layout.h"

typedef struct {
    const char *value_name; // the colour bar's title; nullptr for the channel name
    bool has_legend;        // reserves a line above the panels
} ImagePlan;

bool imageplot_draw_with_plan(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                              ImagePlan plan, Error *err);
bool imageplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                    Error *err);
