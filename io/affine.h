// The position and orientation of a scan in world coordinates, from its retained NIfTI header.
#pragma once

#include "core/data/dataset/dataset.h"

typedef struct {
    double directions[3][3]; // unit vectors of the x, y and z axes
    double origin[3];        // world position of axis coordinates (0, 0, 0), in mm
} Affine;

// Uses the sform, or else the qform. Returns false if the dataset declares neither.
[[nodiscard]] bool dataset_get_affine(const Dataset *dataset, Affine *affine);
