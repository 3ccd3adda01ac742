// --axes, --spacing and --fs can give an axis coordinates that its source header does not have. The
// header then records both sets, so that a writer can still locate a crop or a binning in it.
#pragma once

#include "core/data/dataset/dataset.h"

// Call this after the main array's axes changed from `before`, while its elements did not move.
void dataset_record_redeclared_axes(Dataset *dataset, const Axes *before);
// `axis` with its start, step and unit expressed in the coordinates of the source header.
Axis dataset_get_header_axis(const Dataset *dataset, const Axis *axis);
