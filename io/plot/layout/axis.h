// The ticks and title of a plot axis, in a unit chosen from its range.
#pragma once

#include "io/plot/layout/ticks.h"

// The width in ems that a layout reserves for the labels of plot_axis_init_values before the data
// are read.
#define VALUE_LABEL_WIDTH 3.25

typedef struct {
    Ticks ticks;
    char title[160];
} PlotAxis;

// Builds a time axis for `column_count` uniform samples. `name` starts the title, e.g. "Time".
// Fails if the span is too small or overflows.
bool plot_axis_init_time(PlotAxis *axis, const char *name, const Axis *time, int64_t column_count,
                         const AxisMetrics *metrics, Error *err);
// Builds an axis of integer pixel coordinates. A vertical axis increases downward.
void plot_axis_init_pixels(PlotAxis *axis, const char *name, Range range,
                           const AxisMetrics *metrics);

// Builds a logarithmic axis in cycles per unit of `time`. If range.low == range.high, it has one
// centred tick.
void plot_axis_init_frequency(PlotAxis *axis, const Axis *time, Range range,
                              const AxisMetrics *metrics);

// Builds the same axis as plot_axis_init_frequency, labelled with periods.
void plot_axis_init_period(PlotAxis *axis, const Axis *time, Range frequencies,
                           const AxisMetrics *metrics);
// Reverses the direction of `axis`.
void plot_axis_flip(PlotAxis *axis);

// Builds a linear axis. If the labels would be too wide, a common factor or offset moves to the
// title.
void plot_axis_init_values(PlotAxis *axis, const char *title, Range range,
                           const AxisMetrics *metrics);

// Builds an axis from -pi to pi.
void plot_axis_init_angles(PlotAxis *axis, const char *title, const AxisMetrics *metrics);
