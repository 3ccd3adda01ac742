// The image of a 2-D dwt: nested bands at one pixel per coefficient, each scaled independently.
#pragma once

#include "io/image/image.h"

// The caller frees raster->samples, even after a failure.
bool bandmap_draw(Dataset *dataset, const FigureOptions *options, Raster *raster, Error *err);
