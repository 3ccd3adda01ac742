// Metadata of PNG, JPEG and TIFF files, stored in Source.header for the writers.
#pragma once

#include "core/data/dataset/dataset.h"

enum { MAX_PROFILE_BYTES = 4 << 20 };

// Bytes from memory_alloc, which the caller frees. `bytes` is nullptr if there are none.
typedef struct {
    uint8_t *bytes;
    int64_t size;
} MetadataBlob;

// In pixels per inch; 0 if it is unknown.
typedef struct {
    double y, x;
} Resolution;

// Call after Dataset.source is set. Steals the reference to `value`.
void image_set_metadata(Dataset *dataset, const char *key, json_t *value);
// A borrowed reference; nullptr if the key is absent, or the main array is no longer an image.
json_t *image_get_metadata(const Dataset *dataset, const char *key);

[[nodiscard]] bool image_set_blob(Dataset *dataset, const char *key, const uint8_t *bytes,
                                  int64_t size, Error *err);
[[nodiscard]] bool image_get_blob(const Dataset *dataset, const char *key, MetadataBlob *blob,
                                  Error *err);

// The ICC profile. It is returned only while the channels are those of its colour space.
[[nodiscard]] bool image_set_profile(Dataset *dataset, const uint8_t *bytes, int64_t size,
                                     Error *err);
[[nodiscard]] bool image_get_profile(const Dataset *dataset, MetadataBlob *profile, Error *err);

// Takes the resolution of the stored pixels, after Source.orientation is set.
void image_set_resolution(Dataset *dataset, Resolution resolution);
// The resolution of the main array, after any binning.
Resolution image_get_resolution(const Dataset *dataset);

// The orientation in an EXIF block, which begins with a TIFF header; 0 if it has none.
int exif_get_orientation(const uint8_t *exif, int64_t size);
