// The figure of a gridded displacement field: arrows over an image of the main array.
#pragma once

#include "io/plot/layout/layout.h"

// Returns whether `dataset` is plain image data with `dy` and `dx` arrays in addition to the main
// array.
bool has_vector_field(const Dataset *dataset);
bool gridplot_draw(FigureLayout *layout, Dataset *dataset, const FigureOptions *options,
                   Error *err);
