// Transparency masks, in which GDAL marks the pixels of a page that hold no data.
#pragma once

#include "io/tiff/tiff.h"

// Sets elements of the main array to NaN where the current page, a mask, is 0. The array is in
// memory, and is (samples, plane_count, height, width) for a `page`; the mask applies to one plane
// of each sample. An integer array becomes floating point if any pixel is masked.
[[nodiscard]] bool tiff_mask_apply(TIFF *tiff, const Page *page, int64_t plane, Dataset *dataset,
                                   Error *err);
