// The restoring beam of a radio image: BMAJ and BMIN, its full widths at half maximum, and BPA.
#pragma once

#include "io/fits/axes.h"

// Convolves the beam with the dataset's Gaussian blur. After any other change of resolution, it
// removes the cards and adds their keywords to the JSON object `removed`. `cards` must still have
// the source's WCS.
void beam_update(json_t *cards, const FitsGrid *grid, const Dataset *dataset, json_t *removed);
