// ImageJ's calibration of pixel values by a fitted function.
#pragma once

#include "core/data/dataset/dataset.h"

enum { MAX_CURVE_COEFFICIENTS = 5 };

typedef struct {
    int function; // as ImageJ's CurveFitter numbers them; 0 for none or a straight line
    double coefficients[MAX_CURVE_COEFFICIENTS];
} Curve;

// Loads the main array, and maps its stored values through the curve, in floating point.
[[nodiscard]] bool curve_apply(const Curve *curve, Dataset *dataset, Error *err);
