#include "io/tiff/geotiff.h"

#include <stdlib.h>

#include "core/base/numbers.h"
#include "core/data/source/redeclared.h"
#include "io/tiff/tags.h"

enum { TIEPOINT_LENGTH = 6, MATRIX_ORDER = 4, MATRIX_LENGTH = 16, RPC_LENGTH = 92 };

static const struct {
    const char *name;
    uint32_t tag;
    TIFFDataType type;
} geotiff_fields[] = {
    {"ModelPixelScale", 33550, TIFF_DOUBLE},     {"ModelTiepoint", 33922, TIFF_DOUBLE},
    {"ModelTransformation", 34264, TIFF_DOUBLE}, {"GeoKeyDirectory", 34735, TIFF_SHORT},
    {"GeoDoubleParams", 34736, TIFF_DOUBLE},     {"GeoAsciiParams", 34737, TIFF_ASCII},
    {"RPCCoefficient", 50844, TIFF_DOUBLE},
};

// Every type becomes a list of numbers, so that text needs no valid encoding.
static json_t *read_values(TIFF *tiff, uint32_t tag, TIFFDataType type) {
    const void *values = nullptr;
    const int64_t count = tiff_get_values(tiff, tag, type, &values);
    if (count == 0)
        return nullptr;
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++) {
        if (type == TIFF_DOUBLE)
            json_array_append_new(list, json_real(((const double *)values)[i]));
        else if (type == TIFF_SHORT)
            json_array_append_new(list, json_integer(((const uint16_t *)values)[i]));
        else
            json_array_append_new(list, json_integer(((const uint8_t *)values)[i]));
    }
    return list;
}

json_t *geotiff_read(TIFF *tiff) {
    json_t *tags = json_object();
    for (int i = 0; i < COUNT_OF(geotiff_fields); i++)
        json_object_set_new(tags, geotiff_fields[i].name,
                            read_values(tiff, geotiff_fields[i].tag, geotiff_fields[i].type));
    if (json_object_size(tags) == 0) {
        json_decref(tags);
        return nullptr;
    }
    json_object_set_new(tags, "shape",
                        json_pack("[II]", (json_int_t)get_uint32_tag(tiff, TIFFTAG_IMAGELENGTH),
                                  (json_int_t)get_uint32_tag(tiff, TIFFTAG_IMAGEWIDTH)));
    return tags;
}

static double get_number(const json_t *list, size_t index) {
    return json_number_value(json_array_get(list, index));
}

static void set_number(json_t *list, size_t index, double value) {
    json_array_set_new(list, index, json_real(value));
}

// Whether integer raster coordinates are the centres of pixels, and not their corners.
static bool is_pixel_point(const json_t *tags) {
    enum { KEY_LENGTH = 4, RASTER_TYPE_KEY = 1025, PIXEL_IS_POINT = 2 };
    const json_t *keys = json_object_get(tags, "GeoKeyDirectory");
    for (size_t i = KEY_LENGTH; i + KEY_LENGTH <= json_array_size(keys); i += KEY_LENGTH)
        if (get_number(keys, i) == RASTER_TYPE_KEY)
            return get_number(keys, i + 3) == PIXEL_IS_POINT;
    return false;
}

// Finds where the pixel centres of an axis lie among those of the original raster.
static bool find_sampling(const Axis *axis, int64_t size, double original_size,
                          Sampling *sampling) {
    if (axis->positions != COORDINATES_UNIFORM)
        return false;
    if (!axis->unit[0]) {
        *sampling = (Sampling){.first = axis->start, .stride = axis_get_step(axis)};
        return true;
    }
    // The file itself has a spacing, so only an axis that is still complete can be located.
    *sampling = (Sampling){.first = 0, .stride = 1};
    return axis->start == 0 && axis->step >= 0 && (double)size == original_size;
}

// `axis_index` is 0 for x and 1 for y, which is their order in the tags.
static void resample_tags(json_t *tags, size_t axis_index, Sampling sampling) {
    // An original raster coordinate is offset + stride * the new one.
    const double stride = sampling.stride;
    const double offset = sampling.first + (is_pixel_point(tags) ? 0 : (1 - stride) / 2);

    json_t *scale = json_object_get(tags, "ModelPixelScale");
    json_t *tiepoints = json_object_get(tags, "ModelTiepoint");
    if (scale && json_array_size(tiepoints) == TIEPOINT_LENGTH) {
        // The tie point moves to the new origin. Model y decreases from row to row.
        const double step = get_number(scale, axis_index) * (axis_index == 0 ? 1 : -1);
        const double distance = (offset - get_number(tiepoints, axis_index)) * step;
        set_number(tiepoints, 3 + axis_index, get_number(tiepoints, 3 + axis_index) + distance);
        set_number(tiepoints, axis_index, 0);
    } else {
        for (size_t i = axis_index; i < json_array_size(tiepoints); i += TIEPOINT_LENGTH)
            set_number(tiepoints, i, (get_number(tiepoints, i) - offset) / stride);
    }
    set_number(scale, axis_index, get_number(scale, axis_index) * stride);

    json_t *matrix = json_object_get(tags, "ModelTransformation");
    for (size_t row = 0; json_array_size(matrix) == MATRIX_LENGTH && row < MATRIX_ORDER; row++) {
        const size_t gain_index = row * MATRIX_ORDER + axis_index;
        const size_t shift_index = row * MATRIX_ORDER + 3;
        const double gain = get_number(matrix, gain_index);
        set_number(matrix, shift_index, get_number(matrix, shift_index) + gain * offset);
        set_number(matrix, gain_index, gain * stride);
    }

    // Rational polynomial coefficients always address pixel centres, and give y before x.
    enum { SAMPLE_OFFSET = 3, SAMPLE_SCALE = 8 };
    json_t *rpc = json_object_get(tags, "RPCCoefficient");
    if (json_array_size(rpc) == RPC_LENGTH) {
        const size_t offset_index = SAMPLE_OFFSET - axis_index;
        const size_t scale_index = SAMPLE_SCALE - axis_index;
        set_number(rpc, offset_index, (get_number(rpc, offset_index) - sampling.first) / stride);
        set_number(rpc, scale_index, get_number(rpc, scale_index) / stride);
    }
}

json_t *geotiff_update(json_t *tags, const Dataset *dataset) {
    const Array *array = dataset_get_main(dataset);
    const json_t *shape = json_object_get(tags, "shape");
    json_t *updated = json_deep_copy(tags);
    for (int axis_index = 0; axis_index < 2; axis_index++) {
        const int array_axis = array->shape.ndim - 1 - axis_index;
        const Axis axis = dataset_get_header_axis(dataset, &array->axes.items[array_axis]);
        Sampling sampling;
        if (!find_sampling(&axis, array->shape.size[array_axis], get_number(shape, 1 - axis_index),
                           &sampling)) {
            json_decref(updated);
            return nullptr;
        }
        resample_tags(updated, axis_index, sampling);
    }
    return updated;
}

static bool write_values(TIFF *tiff, int field_index, const json_t *list) {
    const TIFFDataType type = geotiff_fields[field_index].type;
    const size_t count = json_array_size(list);
    void *values = calloc(count + 1, sizeof(double));
    if (!values)
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_array_get(list, i);
        if (type == TIFF_DOUBLE)
            ((double *)values)[i] = json_number_value(value);
        else if (type == TIFF_SHORT)
            ((uint16_t *)values)[i] = (uint16_t)json_integer_value(value);
        else
            ((uint8_t *)values)[i] = (uint8_t)json_integer_value(value);
    }
    const bool ok = tiff_set_values(tiff, geotiff_fields[field_index].tag,
                                    geotiff_fields[field_index].name, type, values, (int64_t)count);
    free(values);
    return ok;
}

bool geotiff_write(const json_t *tags, TIFF *tiff) {
    for (int i = 0; i < COUNT_OF(geotiff_fields); i++) {
        const json_t *list = json_object_get(tags, geotiff_fields[i].name);
        if (json_array_size(list) > 0 && !write_values(tiff, i, list))
            return false;
    }
    return true;
}
