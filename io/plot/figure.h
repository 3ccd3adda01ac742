// Rendering a dataset as a figure.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/image/raster.h"
#include "io/plot/draw/canvas.h"

// Renders the figure for the dataset's result kind or, for plain data, for its axes. The caller
// frees raster->samples, even after a failure.
bool figure_draw(Dataset *dataset, const FigureOptions *options, Raster *raster, Texture *texture,
                 Error *err);
// Returns whether `dataset` is a result that has a figure.
bool figure_exists(const Dataset *dataset);
