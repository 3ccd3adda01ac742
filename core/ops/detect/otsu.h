// Otsu's threshold, which maximizes the variance between the two classes.
#pragma once

#include "core/ops/detect/tiles.h"

// Computes the threshold of `plane` as skimage.filters.threshold_otsu does: with one bin per value
// if `is_integer`, and otherwise with 256 bins.
bool otsu_compute_threshold(Tiles *tiles, int64_t plane, bool is_integer, double *threshold,
                            Error *err);
