// The position of an image's pixels on a map or on the sky, from its retained header.
#pragma once

#include "core/data/dataset/dataset.h"

// Maps the indices (x, y) of the main array to coordinates in the plane of a projection.
typedef struct {
    double steps[2][2]; // The displacement per element in x, and in y.
    double origin[2];   // The position of element (0, 0).
} PlaneGrid;

typedef enum {
    GRIDS_UNDECLARED, // at least one dataset has no georeferencing
    GRIDS_COMPARABLE, // both grids are set, and lie in one plane
    GRIDS_INCOMPATIBLE,
} GridRelation;

typedef struct {
    PlaneGrid reference, other;
    // Why the grids are incompatible, such as "CTYPE1 is RA---TAN and GLON-CAR".
    char difference[256];
} GridPair;

// Both datasets must have the axes x and y.
GridRelation geotiff_relate_grids(const Dataset *reference, const Dataset *other, GridPair *pair);
GridRelation fits_relate_grids(const Dataset *reference, const Dataset *other,
                               bool ignores_distortion, GridPair *pair);

// Sets pair->difference if both have a CF grid mapping, and those differ.
bool netcdf_find_mapping_difference(const Dataset *reference, const Dataset *other, GridPair *pair);

// A FITS axis with independent world coordinates, such as wavelength.
typedef struct {
    int array_axis;
    double start, step;
    char type[96]; // The axis's CTYPE and CUNIT.
} FitsWorldAxis;

// `number` counts from 1. Returns false if the header gives the axis no such coordinates.
[[nodiscard]] bool fits_get_world_axis(const Dataset *dataset, int number, FitsWorldAxis *axis);
