// The scale and offset that GDAL's metadata tag declares for each band.
#pragma once

#include "io/tiff/tiff.h"

// Returns a copy that the caller frees, or nullptr if the current page has no such tag.
char *band_scale_copy_xml(TIFF *tiff);
// Converts the main array, whose first axis has `band_count` samples if that is above 1, to the
// values that `xml` declares. A no-data value is compared with the stored numbers.
[[nodiscard]] bool band_scale_apply(const char *xml, int band_count, const ReadOptions *options,
                                    Dataset *dataset, Error *err);
