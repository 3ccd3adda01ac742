// Choosing the colours of a heat map or an image from its values.
#pragma once

#include "io/plot/draw/colormap.h"
#include "io/plot/layout/ticks.h"

// A colour scale, with storage for the colours when it uses a subrange of a colour map.
typedef struct {
    ColorScale scale;
    Color cropped_colors[COLORMAP_SIZE];
} Palette;

// Replaces percentile limits in `options` with values from the loaded array `values`, ignoring NaN
// and infinity. If `decibel_factor` is nonzero, the limits are in dB.
bool resolve_percentiles(FigureOptions *options, const Array *values, double decibel_factor,
                         Error *err);

// Returns the range of the finite elements of a loaded array (magnitudes, if complex); low > high
// if there are none.
Range compute_finite_range(const Array *values);
// Returns whether `range` extends to both sides of zero by more than rounding error.
bool has_both_signs(Range range);

// Sets the colours and limits from --cmap and --clim, or else from `range`. A range with both signs
// gets a diverging map centred on zero.
bool palette_choose(Palette *self, Range range, const FigureOptions *options, Error *err);

static const Color MISSING_VALUE_COLOR = 0x9a9a9a;
Color color_scale_map_value(const ColorScale *scale, double value);
