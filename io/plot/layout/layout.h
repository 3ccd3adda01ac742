// The layout of a figure: a title, a stack or grid of panels with shared axes, and a colour bar.
// Decorations are drawn outside the panels, so that they hide no data. A plain layout has only
// panels.
#pragma once

#include "io/plot/draw/colormap.h"
#include "io/plot/layout/axis.h"

typedef struct {
    int64_t panel_count;
    bool has_captions; // a line of text above each panel
    bool has_colorbar;
    bool has_panel_scales; // each panel gets its vertical ticks from layout_draw_panel_ticks
    const char *kind;      // e.g. "Scalogram"; with the subject, it forms the default title
    // the remedy when the panels do not fit; nullptr suggests --channel
    const char *overflow_hint;
    double grid_aspect; // the preferred panel aspect ratio in a grid; 0 for a vertical stack
} LayoutPlan;

typedef struct {
    Canvas canvas;
    Font font;
    LayoutPlan plan;
    bool is_plain;
    char title[512];
    double em;                       // the base font size in pixels; all margins scale with it
    int line_width;                  // the thickness of frames and ticks
    Rect plot_area;                  // the bounding box of all panels
    int inset_x, inset_y;            // the margins that layout_fit_aspect added on each side
    int row_gap, column_gap;         // between adjacent panels, in pixels
    int64_t row_count, column_count; // of panels
} FigureLayout;

// Computes the vertical layout and allocates the canvas. `layout` must be zeroed, and must be
// closed even after a failure.
bool layout_open(FigureLayout *layout, const FigureOptions *options, LayoutPlan plan, Error *err);
// Computes the horizontal layout. `label_width` is the width in pixels of the widest y label.
bool layout_fit_labels(FigureLayout *layout, double label_width, Error *err);
// Calls layout_fit_labels with VALUE_LABEL_WIDTH, for use before the data are read. Does nothing
// for a plain layout.
bool layout_fit_value_labels(FigureLayout *layout, Error *err);
// Replaces layout_fit_value_labels for panels with width / height = `aspect`, which are made as
// large as possible and centred.
bool layout_fit_aspect(FigureLayout *layout, double aspect, Error *err);
void layout_close(FigureLayout *layout);

// All panels have the same width.
Rect layout_get_panel(const FigureLayout *layout, int64_t index);

AxisMetrics layout_get_x_metrics(const FigureLayout *layout);
AxisMetrics layout_get_y_metrics(const FigureLayout *layout);
AxisMetrics layout_get_colorbar_metrics(const FigureLayout *layout);

// Draws the title, and each panel's frame and ticks.
void layout_draw_axes(FigureLayout *layout, const PlotAxis *x, const PlotAxis *y);
void layout_draw_panel_ticks(FigureLayout *layout, int64_t panel, const Ticks *ticks);
void layout_draw_caption(FigureLayout *layout, int64_t panel, const char *caption);
void layout_draw_colorbar(FigureLayout *layout, const Color *colors, const PlotAxis *axis);

typedef struct {
    const char *name;
    Color color;
    double arrow_length; // the length in pixels of an arrow; 0 for a plain line
} LegendEntry;

// Draws one line, right-aligned above the first panel. Requires plan.has_captions.
void layout_draw_legend(FigureLayout *layout, const LegendEntry *entries, int count);
