// Decimates the last axis of an array to the width of a figure.
#pragma once

#include "core/data/statistics/decimate_strips.h"

// Fills `pixels`, which has the array's shape with `width` as the last axis (1 <= width <= that
// axis's size). A lazy array is consumed without being materialized.
bool array_decimate(Array *array, int64_t width, DecimateMode mode, double *pixels, Error *err);
