// GeoTIFF's georeferencing. It is held as a JSON object with a member for each tag, under the tag's
// name in the specification, and with the "shape" of the raster that those tags describe.
#pragma once

#include "core/data/dataset/dataset.h"
#include "io/tiff/tiff.h"

// Returns a new object with the current page's tags, or nullptr if it has no georeferencing.
json_t *geotiff_read(TIFF *tiff);
// Returns a new object with the tags for the main array, which was cut or binned from the raster
// that `tags` describe. Returns nullptr if its axes do not determine its position in that raster.
json_t *geotiff_update(json_t *tags, const Dataset *dataset);
[[nodiscard]] bool geotiff_write(const json_t *tags, TIFF *tiff);
