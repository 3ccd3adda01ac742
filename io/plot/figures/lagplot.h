// The figure of a correlation, with each channel's peak marked: a line plot against lag, or a heat
// map over two lags.
#pragma once

#include "io/plot/layout/layout.h"

// Opens `layout` and draws the figure. The caller closes it, even after a failure.
bool lagplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options, Error *err);
