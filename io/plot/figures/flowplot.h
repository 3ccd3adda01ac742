// The figure of a displacement field: arrows over the frame, a panel for each channel.
#pragma once

#include "io/plot/layout/layout.h"

// Opens `layout` and draws the figure. The caller closes it, even after a failure.
bool flowplot_draw(FigureLayout *layout, Dataset *table, const FigureOptions *options, Error *err);
