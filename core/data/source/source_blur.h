// A source header may describe the point spread function of its pixels, as a radio beam does. The
// header records what the stages have done to it.
#pragma once

#include "core/data/dataset/dataset.h"

// A Gaussian blur. Its variances are in square units of the header's x and y axes.
typedef struct {
    double x_variance, y_variance;
    bool is_unknown; // a stage filtered the pixels in another way
} SourceBlur;

// Composes `blur` with the recorded one. Does nothing if the dataset has no source header, or its
// source is no image or volume.
void dataset_add_source_blur(Dataset *dataset, SourceBlur blur);
SourceBlur dataset_get_source_blur(const Dataset *dataset);
