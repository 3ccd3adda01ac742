// The tags of a TIFF that describe its pixels: orientation, no-data value, ICC profile, resolution
// and GeoTIFF's map projection.
#pragma once

#include "io/image/metadata.h"
#include "io/tiff/tiff.h"

// Reads the current page's tags. `dataset` must already have its array and its Source.
[[nodiscard]] bool tiff_read_metadata(TIFF *tiff, Dataset *dataset, Error *err);

// The metadata that is written on every page.
typedef struct {
    MetadataBlob profile;
    Resolution resolution;
    json_t *geotiff; // from geotiff_update, or nullptr; owned
    bool has_nodata; // NaN is declared as the no-data value
} TiffMetadata;

// The caller frees the metadata, even after a failure.
[[nodiscard]] bool tiff_metadata_prepare(TiffMetadata *metadata, const Dataset *dataset,
                                         const char *output_name, Error *err);
// Returns an upper bound on the bytes that `metadata` adds to a page.
int64_t tiff_metadata_get_size(const TiffMetadata *metadata);
[[nodiscard]] bool tiff_metadata_write(const TiffMetadata *metadata, TIFF *tiff);
void tiff_metadata_free(TiffMetadata *metadata);
