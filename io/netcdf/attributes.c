// The description of a NetCDF source in Source.header, and which of its attributes a result keeps:
//   name, attributes, ndim  of the variable
//   globals                 the file's attributes
//   scalars                 by name, the variable's grid mappings and scalar coordinates, each with
//                           its attributes and, for a coordinate, its value
//   auxiliary               by name, any embedded coordinates: see embedded.c
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/base/names.h"
#include "core/base/numbers.h"
#include "io/netcdf/netcdf.h"

enum { MAX_ATTRIBUTE_VALUES = 64 };

bool netcdf_parse_next_name(const char **cursor, char name[NC_MAX_NAME + 1]) {
    *cursor += strspn(*cursor, " :");
    const size_t length = strcspn(*cursor, " :");
    snprintf(name, NC_MAX_NAME + 1, "%.*s", (int)length, *cursor);
    *cursor += length;
    return length > 0;
}

void netcdf_append_name(NameList *list, const char *name) {
    const size_t length = strlen(list->text);
    if (length + strlen(name) + 2 <= sizeof list->text)
        snprintf(list->text + length, sizeof list->text - length, "%s%s", length ? " " : "", name);
}

// Returns nullptr if its value cannot be read.
static json_t *describe_scalar_coordinate(const NetcdfCatalog *catalog,
                                          const NetcdfVariable *scalar) {
    if (netcdf_type_to_dtype(scalar->type) == DTYPE_COUNT || scalar->storage.dtype == DTYPE_COUNT ||
        dtype_is_complex(scalar->storage.dtype))
        return nullptr;
    const RemoteVariable variable = {scalar->storage.handle, .dtype = DTYPE_F64};
    double value = 0;
    if (!remote_read_box(catalog->file, &variable, &(Box){}, &value, &(Error){}))
        return nullptr;
    Packing packing = packing_from_attributes(scalar->attributes, scalar->storage.dtype,
                                              scalar->default_fill, false);
    packing.dtype = DTYPE_F64;
    packing_apply(&packing, &value, 1);
    return json_pack("{sO sf}", "attributes", scalar->attributes, "value", value);
}

static json_t *describe_scalars(const NetcdfCatalog *catalog, const NetcdfVariable *variable) {
    json_t *scalars = json_object();
    char name[NC_MAX_NAME + 1];
    const char *cursor = attributes_get_text(variable->attributes, "coordinates");
    while (netcdf_parse_next_name(&cursor, name)) {
        const NetcdfVariable *scalar = netcdf_find_variable(catalog, variable, name);
        if (scalar && scalar->shape.ndim == 0)
            json_object_set_new(scalars, name, describe_scalar_coordinate(catalog, scalar));
    }
    cursor = attributes_get_text(variable->attributes, "grid_mapping");
    while (netcdf_parse_next_name(&cursor, name)) {
        const NetcdfVariable *mapping = netcdf_find_variable(catalog, variable, name);
        if (mapping && shape_get_element_count(&mapping->shape) == 1 && *cursor != ' ')
            json_object_set_new(scalars, name,
                                json_pack("{sO}", "attributes", mapping->attributes));
    }
    return scalars;
}

json_t *netcdf_describe_source(const NetcdfCatalog *catalog, const NetcdfVariable *variable) {
    json_t *attributes = json_copy(variable->attributes);
    if (name_list_find(quantity_names, attributes_get_text(attributes, "quantity")) >
        QUANTITY_PLAIN)
        json_object_del(attributes, "quantity");
    json_t *globals = json_copy(catalog->globals);
    json_object_del(globals, NETCDF_META);
    return json_pack("{ss so so si so}", "name", variable->name, "attributes", attributes,
                     "globals", globals, "ndim", variable->shape.ndim, "scalars",
                     describe_scalars(catalog, variable));
}

unsigned netcdf_find_changes(const Dataset *dataset, const Array *array) {
    const json_t *source = json_object_get(dataset->source.header, "netcdf");
    unsigned changes = 0;
    if (json_integer_value(json_object_get(source, "ndim")) != array->shape.ndim)
        changes |= CHANGED_GRID;
    for (int axis = 0; axis < array->shape.ndim; axis++)
        if (!netcdf_is_axis_unchanged(&array->axes.items[axis], array->shape.size[axis]))
            changes |= CHANGED_GRID;
    if (dataset->source.is_fractional)
        changes |= CHANGED_VALUES;
    const char *unit = attributes_get_text(json_object_get(source, "attributes"), "units");
    const bool has_other_unit =
        strlen(unit) < MAX_UNIT && strcmp(unit, array->axes.values.unit) != 0;
    if (has_other_unit || array->axes.values.quantity || dataset->transform)
        changes |= CHANGED_VALUES | CHANGED_QUANTITY;
    return changes;
}

static bool is_stale(const char *name, unsigned changes) {
    enum { ALWAYS = 0 };
    static const struct {
        const char *pattern;
        unsigned changes;
    } rules[] = {
        // Storage, and statistics of the stored values.
        {"_*", ALWAYS},
        {NETCDF_META, ALWAYS},
        {"scale_factor", ALWAYS},
        {"add_offset", ALWAYS},
        {"missing_value", ALWAYS},
        {"*valid_range", ALWAYS},
        {"valid_m[ia][nx]", ALWAYS},
        {"actual_*", ALWAYS},
        {"*data_m[ia][nx]*", ALWAYS},
        {"statistics_*", ALWAYS},
        // References to other variables.
        {"bounds", ALWAYS},
        {"climatology", ALWAYS},
        {"coordinates", ALWAYS},
        {"grid_mapping", ALWAYS},
        {"cell_measures", ALWAYS},
        {"ancillary_variables", ALWAYS},
        {"formula_terms", ALWAYS},
        {"external_variables", ALWAYS},
        // Extent and resolution.
        {"geotransform", CHANGED_GRID},
        {"geospatial_*", CHANGED_GRID},
        {"time_coverage_*", CHANGED_GRID},
        {"*most_l[ao][tn]*itude", CHANGED_GRID},
        {"*resolution", CHANGED_GRID},
        {"frequency", CHANGED_GRID},
        {"delta_t", CHANGED_GRID},
        {"modulo", CHANGED_GRID},
        {"topology", CHANGED_GRID},
        // Values.
        {"flag_*", CHANGED_VALUES},
        {"least_significant_digit", CHANGED_VALUES},
        {"precision", CHANGED_VALUES},
        {"standard_name", CHANGED_QUANTITY},
        {"long_name", CHANGED_QUANTITY},
        {"cell_methods", CHANGED_QUANTITY},
    };
    for (int i = 0; i < COUNT_OF(rules); i++)
        if (fnmatch(rules[i].pattern, name, FNM_CASEFOLD) == 0)
            return rules[i].changes == ALWAYS || (rules[i].changes & changes);
    return false;
}

static int write_attribute(int file, int id, const char *name, const json_t *value) {
    if (json_is_string(value))
        return netcdf.nc_put_att_text(file, id, name, json_string_length(value),
                                      json_string_value(value));
    const size_t count = json_array_size(value);
    if (count == 0 || count > MAX_ATTRIBUTE_VALUES)
        return NC_NOERR;
    double numbers[MAX_ATTRIBUTE_VALUES];
    nc_type type = NC_INT64;
    for (size_t i = 0; i < count; i++) {
        const json_t *number = json_array_get(value, i);
        numbers[i] = json_is_number(number) ? json_number_value(number) : NAN;
        if (!json_is_integer(number))
            type = NC_DOUBLE;
    }
    return netcdf.nc_put_att_double(file, id, name, type, count, numbers);
}

int netcdf_write_attributes(int file, int id, json_t *attributes, unsigned changes) {
    const char *name = nullptr;
    json_t *value = nullptr;
    json_object_foreach(attributes, name, value) {
        const int status =
            is_stale(name, changes) ? NC_NOERR : write_attribute(file, id, name, value);
        if (status != NC_NOERR)
            return status;
    }
    return NC_NOERR;
}

static int define_scalar(int file, const char *name, const json_t *scalar, unsigned changes) {
    int id = 0;
    if (netcdf.nc_inq_varid(file, name, &id) == NC_NOERR)
        return NC_NOERR;
    const json_t *value = json_object_get(scalar, "value");
    const double number = json_number_value(value); // all zero bits for a grid mapping
    int status = netcdf.nc_def_var(file, name, value ? NC_DOUBLE : NC_INT, 0, nullptr, &id);
    if (status == NC_NOERR)
        status = netcdf_write_attributes(file, id, json_object_get(scalar, "attributes"), changes);
    if (status == NC_NOERR)
        status = netcdf.nc_put_vara(file, id, &(size_t){0}, &(size_t){1}, &number);
    return status;
}

// A grid mapping stays valid while any horizontal axis has the source's coordinates.
static bool has_source_space(const Array *array) {
    for (int index = 0; index < array->shape.ndim; index++) {
        const Axis *axis = &array->axes.items[index];
        const bool is_horizontal =
            axis->role == ROLE_X || axis->role == ROLE_Y || axis->role == ROLE_NONE;
        if (is_horizontal && axis->dimension &&
            strcmp(attributes_get_text(axis->dimension, "unit"), axis->unit) == 0)
            return true;
    }
    return false;
}

int netcdf_write_scalar_variables(int file, int id, const Dataset *dataset, const Array *array,
                                  NameList coordinates) {
    const json_t *source = json_object_get(dataset->source.header, "netcdf");
    const char *mappings =
        attributes_get_text(json_object_get(source, "attributes"), "grid_mapping");
    const unsigned changes = netcdf_find_changes(dataset, array) & CHANGED_GRID;
    bool has_mapping = false;
    const char *name = nullptr;
    json_t *scalar = nullptr;
    json_object_foreach(json_object_get(source, "scalars"), name, scalar) {
        const bool is_mapping = !json_object_get(scalar, "value");
        if (dataset_find(dataset, name) || (is_mapping && !has_source_space(array)))
            continue;
        const int status = define_scalar(file, name, scalar, changes);
        if (status != NC_NOERR)
            return status;
        has_mapping |= is_mapping;
        if (!is_mapping)
            netcdf_append_name(&coordinates, name);
    }
    int status = NC_NOERR;
    if (has_mapping)
        status = netcdf.nc_put_att_text(file, id, "grid_mapping", strlen(mappings), mappings);
    if (status == NC_NOERR && *coordinates.text)
        status = netcdf.nc_put_att_text(file, id, "coordinates", strlen(coordinates.text),
                                        coordinates.text);
    return status;
}
