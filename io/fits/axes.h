// The correspondence between the axes of a FITS header and those of an array.
#pragma once

#include "core/data/dataset/dataset.h"

// An output can have all the axes of its source, and as many new ones.
enum { MAX_FITS_AXES = 2 * MAX_DIMS };

// An output axis, relative to the source header's axis with the same number.
typedef struct {
    const Axis *axis; // of the array; nullptr if a stage removed it
    int64_t size;
    Sampling sampling;
    bool is_stale; // no `sampling` maps its pixels onto the source's
} FitsAxis;

typedef struct {
    int naxis;
    FitsAxis axes[MAX_FITS_AXES + 1]; // by FITS axis number, from 1, also beyond `naxis`
} FitsGrid;

// Returns the axes of the image that `cards` describe, in C order and without labels.
Axes fits_get_axes(const json_t *cards, int ndim);
// Clears the role of a nonspatial z axis, such as frequency or Stokes, so that stages process each
// plane independently. The axis keeps the name z.
void fits_mark_planes_as_batch(const json_t *cards, Array *array, Dataset *dataset);
// Returns whether CTYPE marks axis `number` as a channel axis.
bool fits_is_channel_axis(const json_t *cards, int number);

// Maps the main array onto its source header, which may be nullptr. A removed axis that precedes a
// remaining one stays with length 1, so that every axis retains its number.
FitsGrid fits_map_grid(const json_t *cards, const Dataset *dataset);
