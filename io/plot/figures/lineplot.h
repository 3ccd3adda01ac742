// The figure of 1-D data: a line plot with a panel for each channel.
#pragma once

#include "io/plot/layers/trace.h"
#include "io/plot/layout/axis_scale.h"
#include "io/plot/layout/layout.h"

// Opens `layout` and draws the figure. The caller closes it, even after a failure.
bool lineplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                   Error *err);

// The labels, x axis and y limits of a line plot.
typedef struct {
    const char *kind;
    const char *y_name; // nullptr for the name of the only channel, or of the quantity
    const char *x_name;
    Axis coordinates;         // the x coordinates of the samples
    AxisScale *axis_scale;    // replaces `x_name` and `coordinates`; may be nullptr
    bool has_custom_captions; // reserves space for captions that the caller draws
    Range limits;             // output: the values at the bottom and top of each panel
} LinePlot;

// Draws the line plot that `plot` describes, for a caller that adds overlays.
bool lineplot_draw_custom(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                          LinePlot *plot, Error *err);

// Returns the y limits: --clim, or the range of `envelope` with a margin.
Range lineplot_choose_limits(const Envelope *envelope, const FigureOptions *options);
// Returns the width of a trace in pixels.
float lineplot_get_line_width(const FigureLayout *layout);
