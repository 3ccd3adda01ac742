// The figure of a 1-D dwt: a panel for each band, coarsest first, on the source's time axis.
#pragma once

#include "io/plot/layout/layout.h"

// Opens `layout` and draws the figure. The caller closes it, even after a failure.
bool bandplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                   Error *err);
