// Auxiliary coordinates that are stored in the description of the source (see attributes.c),
// because the source file will not be available when NetCDF is written.
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/names.h"
#include "io/netcdf/base64.h"
#include "io/netcdf/netcdf.h"

// After base64 encoding, this still fits within the size limit of an npz's `meta`.
enum { MAX_EMBEDDED_BYTES = 10 << 20 };

static json_t *encode_coordinate(const NetcdfVariable *coordinate, Array *array, Error *err) {
    if (!array_load(array, err))
        return nullptr;
    json_t *values = base64_encode(array->data, array_get_byte_count(array), err);
    if (!values)
        return nullptr;
    json_t *dimensions = json_array();
    for (int axis = 0; axis < array->shape.ndim; axis++)
        json_array_append_new(dimensions,
                              json_pack("{ss sI}", "name", coordinate->dimension_names[axis],
                                        "size", (json_int_t)array->shape.size[axis]));
    return json_pack("{sO so ss so}", "attributes", coordinate->attributes, "dimensions",
                     dimensions, "dtype", dtype_names[array->dtype], "values", values);
}

bool netcdf_embed_coordinates(const NetcdfCatalog *catalog, const Input *input,
                              const NetcdfVariable *origin, json_t *source, Error *err) {
    const char *names = attributes_get_text(json_object_get(source, "attributes"), "coordinates");
    json_t *embedded = json_object();
    int64_t available_bytes = MAX_EMBEDDED_BYTES;
    char name[NC_MAX_NAME + 1];
    bool ok = true;
    while (ok && netcdf_parse_next_name(&names, name)) {
        const NetcdfVariable *coordinate = netcdf_find_variable(catalog, origin, name);
        if (!netcdf_is_auxiliary(coordinate))
            continue;
        Array array = {};
        ok = netcdf_attach_array(catalog, input, coordinate, false, &array, err);
        if (ok && array_get_byte_count(&array) > available_bytes) {
            log_warning(
                "%s: the coordinate '%s' is dropped, because the coordinates exceed %s; to keep "
                "it, read the NetCDF file by name and write NetCDF in the same command",
                input->name, name, format_size(MAX_EMBEDDED_BYTES).text);
        } else if (ok) {
            available_bytes -= array_get_byte_count(&array);
            json_t *encoded = encode_coordinate(coordinate, &array, err);
            ok = encoded != nullptr;
            json_object_set_new(embedded, name, encoded);
        }
        array_free(&array);
    }
    if (json_object_size(embedded) > 0)
        json_object_set(source, NETCDF_EMBEDDED, embedded);
    json_decref(embedded);
    return ok;
}

static bool decode_dimensions(const json_t *dimensions, NetcdfVariable *coordinate) {
    if (json_array_size(dimensions) < 1 || json_array_size(dimensions) > MAX_DIMS)
        return false;
    coordinate->shape.ndim = (int)json_array_size(dimensions);
    for (int axis = 0; axis < coordinate->shape.ndim; axis++) {
        const json_t *dimension = json_array_get(dimensions, axis);
        snprintf(coordinate->dimension_names[axis], sizeof coordinate->dimension_names[axis], "%s",
                 attributes_get_text(dimension, "name"));
        coordinate->shape.size[axis] = json_integer_value(json_object_get(dimension, "size"));
    }
    return true;
}

static bool fail_damaged(const char *name, Error *err) {
    return fail(err, "the coordinate '%s' in the input's meta is damaged", name);
}

bool netcdf_decode_coordinate(const char *name, const json_t *encoded, NetcdfVariable *coordinate,
                              Array *array, Error *err) {
    *coordinate = (NetcdfVariable){.attributes = json_object_get(encoded, "attributes")};
    snprintf(coordinate->name, sizeof coordinate->name, "%s", name);
    const int dtype = name_list_find(dtype_names, attributes_get_text(encoded, "dtype"));
    if (dtype < 0 || dtype > DTYPE_F64 ||
        !decode_dimensions(json_object_get(encoded, "dimensions"), coordinate))
        return fail_damaged(name, err);
    *array = (Array){.dtype = (DType)dtype, .shape = coordinate->shape};
    if (array_get_byte_count(array) < 0 || array_get_byte_count(array) > MAX_EMBEDDED_BYTES)
        return fail_damaged(name, err);
    if (!array_alloc(array, err))
        return false;
    if (!base64_decode(json_object_get(encoded, "values"), array->data,
                       array_get_byte_count(array)))
        return fail_damaged(name, err);
    return true;
}
