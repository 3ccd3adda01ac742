#include "io/tiff/metadata.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/source/transposed.h"
#include "io/tiff/geotiff.h"
#include "io/tiff/tags.h"

static void read_nodata(TIFF *tiff, Source *source) {
    const void *declared = nullptr;
    const int64_t length = tiff_get_values(tiff, TIFFTAG_GDAL_NODATA, TIFF_ASCII, &declared);
    if (length == 0)
        return;
    char text[64], *end = nullptr;
    snprintf(text, sizeof text, "%.*s", (int)min64(length, sizeof text - 1),
             (const char *)declared);
    source->nodata = strtod(text, &end);
    source->has_nodata = end > text;
}

static Resolution read_resolution(TIFF *tiff) {
    const double centimetres_per_inch = 2.54;
    const int unit = get_uint16_tag(tiff, TIFFTAG_RESOLUTIONUNIT);
    float x = 0, y = 0;
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &x);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &y);
    if (unit == RESUNIT_CENTIMETER)
        return (Resolution){.y = y * centimetres_per_inch, .x = x * centimetres_per_inch};
    return unit == RESUNIT_INCH ? (Resolution){.y = y, .x = x} : (Resolution){};
}

bool tiff_read_metadata(TIFF *tiff, Dataset *dataset, Error *err) {
    read_nodata(tiff, &dataset->source);
    json_t *geotiff = geotiff_read(tiff);
    uint16_t orientation = 0;
    // Georeferencing addresses the pixels as they are stored, and GDAL ignores their orientation.
    if (geotiff)
        image_set_metadata(dataset, "geotiff", geotiff);
    else
        TIFFGetField(tiff, TIFFTAG_ORIENTATION, &orientation);
    dataset->source.orientation = orientation;
    image_set_resolution(dataset, read_resolution(tiff));
    uint32_t size = 0;
    const uint8_t *profile = nullptr;
    if (!TIFFGetField(tiff, TIFFTAG_ICCPROFILE, &size, &profile))
        return true;
    return image_set_profile(dataset, profile, size, err);
}

bool tiff_metadata_prepare(TiffMetadata *metadata, const Dataset *dataset, const char *output_name,
                           Error *err) {
    const Array *array = dataset_get_main(dataset);
    json_t *geotiff = image_get_metadata(dataset, "geotiff");
    *metadata = (TiffMetadata){.resolution = image_get_resolution(dataset)};
    if (geotiff && !dataset_is_transposed(dataset))
        metadata->geotiff = geotiff_update(geotiff, dataset);
    if (geotiff && !metadata->geotiff)
        log_warning(
            "%s: the map projection is dropped: the position of the pixels is unknown, as after "
            "--axes x,y",
            output_name);
    metadata->has_nodata = (geotiff || dataset->source.has_nodata) &&
                           (array->has_missing_values || array->may_have_missing_values);
    return image_get_profile(dataset, &metadata->profile, err);
}

int64_t tiff_metadata_get_size(const TiffMetadata *metadata) {
    int64_t size = metadata->profile.size;
    const char *name = nullptr;
    json_t *values = nullptr;
    json_object_foreach(metadata->geotiff, name, values) {
        size += (int64_t)(json_array_size(values) * sizeof(double));
    }
    return size;
}

static bool write_resolution(Resolution resolution, TIFF *tiff) {
    if (!TIFFSetField(tiff, TIFFTAG_XRESOLUTION, resolution.x))
        return false;
    if (!TIFFSetField(tiff, TIFFTAG_YRESOLUTION, resolution.y))
        return false;
    return TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
}

bool tiff_metadata_write(const TiffMetadata *metadata, TIFF *tiff) {
    static const char nodata[] = "nan";
    const MetadataBlob *profile = &metadata->profile;
    if (profile->bytes &&
        !TIFFSetField(tiff, TIFFTAG_ICCPROFILE, (uint32_t)profile->size, profile->bytes))
        return false;
    if (metadata->resolution.x > 0 && !write_resolution(metadata->resolution, tiff))
        return false;
    if (metadata->has_nodata && !tiff_set_values(tiff, TIFFTAG_GDAL_NODATA, "GDALNoDataValue",
                                                 TIFF_ASCII, nodata, sizeof nodata))
        return false;
    return geotiff_write(metadata->geotiff, tiff);
}

void tiff_metadata_free(TiffMetadata *metadata) {
    memory_free(metadata->profile.bytes);
    json_decref(metadata->geotiff);
    *metadata = (TiffMetadata){};
}
