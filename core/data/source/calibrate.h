// Converts stored values to physical values.
#pragma once

#include "core/data/dataset/dataset.h"

// Loads the main array, which must be real, and computes stored * gain + offset in floating point.
bool dataset_calibrate(Dataset *dataset, double gain, double offset, Error *err);
