// The mapping from the coordinates of an array axis to positions along a panel, and its labels.
#pragma once

#include "core/data/axes/coordinates.h"
#include "io/plot/layout/axis.h"

typedef struct {
    Coordinates coordinates;
    Range range; // the coordinates at the left and the right, or at the bottom and the top
    bool is_logarithmic;
    bool is_row_indexed; // rows of nonuniform frequencies, such as mel bands, get equal height
} AxisScale;

// Initializes the scale of the last axis. Rearranges the main array so that its columns are uniform
// and increasing.
bool axis_scale_init_x(AxisScale *self, Dataset *dataset, Error *err);
// Initializes the scale of the second-last axis. Frequencies and lags increase upward; other axes
// have their first row at the top.
bool axis_scale_init_y(AxisScale *self, Dataset *dataset, Error *err);
// Initializes the scale of an image axis, whose range extends to the outer edges of its pixels.
bool axis_scale_init_image(AxisScale *self, Dataset *dataset, bool is_vertical, Error *err);
// If there are more columns than `pixel_count`, extends the range to the end of the last column.
void axis_scale_fit_width(AxisScale *self, int pixel_count);

// Returns the position of `coordinate`, from 0 at the left or bottom to 1.
double axis_scale_get_position(const AxisScale *self, double coordinate);
bool axis_scale_build_axis(const AxisScale *self, const FigureOptions *options,
                           const AxisMetrics *metrics, PlotAxis *axis, Error *err);

typedef struct {
    char text[MAX_NAME + 2 * MAX_UNIT];
} ValueTitle;

// Returns a title such as "Power (uV^2)". `default_name` is used for QUANTITY_PLAIN.
ValueTitle format_value_title(const ValueAxis *values, const char *default_name);
