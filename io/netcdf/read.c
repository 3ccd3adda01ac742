// One variable of a NetCDF file, or all the arrays that gsig wrote to it.
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/names.h"
#include "core/base/numbers.h"
#include "core/data/dataset/reorder.h"
#include "io/file/encoding.h"
#include "io/meta/meta.h"
#include "io/netcdf/netcdf.h"

typedef struct {
    const Input *input;
    const ReadOptions *options;
    Dataset *dataset;
    NetcdfCatalog catalog;
    Meta meta;
    json_t *paths;         // of the variables that hold numbers, with their indices in the catalog
    json_t *support_names; // the names of variables that only describe other variables
    TimeResampling resampling;
} Reader;

static const NetcdfVariable *get_variable(const Reader *self, const char *path) {
    return &self->catalog.variables[json_integer_value(json_object_get(self->paths, path))];
}

// Adds an array with the variable's name and type, and its elements unless it is only listed.
static bool add_variable(Reader *self, const char *path, bool reads_elements, Error *err) {
    const NetcdfVariable *variable = get_variable(self, path);
    const bool ignores_fill = self->options->ignores_fill;
    const Packing packing = packing_from_attributes(variable->attributes, variable->storage.dtype,
                                                    variable->default_fill, ignores_fill);
    Array *array = dataset_add(self->dataset, path, packing.dtype, variable->shape, err);
    if (!array || !reads_elements)
        return array != nullptr;
    return netcdf_attach_array(&self->catalog, self->input, variable, ignores_fill, array, err);
}

static void mark_support_variables(Reader *self, const NetcdfVariable *variable) {
    static const char *const keys[] = {"bounds", "coordinates", "climatology", "grid_mapping"};
    if (variable->shape.ndim == 0 ||
        (variable->shape.ndim == 1 && strcmp(variable->dimension_names[0], variable->name) == 0))
        json_object_set_new(self->support_names, variable->name, json_true());
    for (int i = 0; i < COUNT_OF(keys); i++)
        for (const char *word = attributes_get_text(variable->attributes, keys[i]); *word;
             word += strspn(word, " ")) {
            const size_t length = strcspn(word, " ");
            json_object_setn_new(self->support_names, word, length, json_true());
            word += length;
        }
}

static void index_variables(Reader *self) {
    for (int i = 0; i < self->catalog.variable_count; i++) {
        const NetcdfVariable *variable = &self->catalog.variables[i];
        mark_support_variables(self, variable);
        char path[MAX_NAME];
        if (variable->storage.dtype != DTYPE_COUNT &&
            snprintf(path, sizeof path, "%s%s", variable->group, variable->name) < MAX_NAME)
            json_object_set_new(self->paths, path, json_integer(i));
    }
}

static void read_value_axis(const NetcdfVariable *variable, ValueAxis *values) {
    const char *unit = attributes_get_text(variable->attributes, "units");
    unit_set_if_valid(values->unit, unit, strlen(unit));
    values->quantity = (Quantity)max64(
        QUANTITY_PLAIN,
        name_list_find(quantity_names, attributes_get_text(variable->attributes, "quantity")));
}

// Returns whether gsig wrote the variable with a time axis in sample indices, as `cut` may produce.
static bool has_nonuniform_time_meta(const Reader *self, const char *path) {
    const json_t *axes = json_object_get(json_object_get(self->meta.json, "axes"), path);
    for (size_t i = 0; i < json_array_size(axes); i++) {
        const json_t *axis = json_array_get(axes, i);
        const json_t *dimension = json_object_get(axis, "dimension");
        if (strcmp(attributes_get_text(axis, "name"), role_names[ROLE_TIME]) == 0)
            return json_object_get(dimension, "values") && !*attributes_get_text(dimension, "unit");
    }
    return false;
}

static bool read_variable(Reader *self, const char *path, Error *err) {
    Dataset *dataset = self->dataset;
    const NetcdfVariable *variable = get_variable(self, path);
    if (!add_variable(self, path, true, err))
        return false;
    AxisReader reader = {&self->catalog, self->input, self->options, dataset,
                         .accepts_nonuniform_time = has_nonuniform_time_meta(self, path)};
    const bool ok = netcdf_read_axes(&reader, variable, dataset->arrays, err);
    self->resampling = reader.resampling;
    if (!ok)
        return false;
    read_value_axis(variable, &dataset->arrays->axes.values);
    json_t *header = json_pack("{so}", "netcdf", netcdf_describe_source(&self->catalog, variable));
    if (dataset->source.header)
        json_object_update_new(dataset->source.header, header);
    else
        dataset->source.header = dataset_adopt_json(dataset, header);
    return netcdf_retain_auxiliary_coordinates(&self->catalog, self->input, variable, dataset, err);
}

// Reads the requested variable, `main_name` or the only data variable. Otherwise lists the data
// variables.
static bool read_plain(Reader *self, const char *main_name, Error *err) {
    const char *requested = self->options->array
                                ? self->options->array + strspn(self->options->array, "/")
                                : nullptr,
               *path = nullptr;
    Dataset *dataset = self->dataset;
    dataset->is_main_explicit = requested && json_object_get(self->paths, requested);
    const bool allows_default = !requested || self->options->is_operand;
    if (dataset->is_main_explicit || (allows_default && json_object_get(self->paths, main_name)))
        return read_variable(self, dataset->is_main_explicit ? requested : main_name, err);
    json_t *catalog_index = nullptr;
    json_object_foreach(self->paths, path, catalog_index) {
        if (!json_object_get(self->support_names, basename(path)) &&
            !add_variable(self, path, false, err))
            return false;
    }
    if (dataset->count == 1 && allows_default) {
        const Array single_array = dataset->arrays[--dataset->count];
        return read_variable(self, single_array.name, err);
    }
    dataset->main_index = -1;
    return dataset->count > 0 ||
           fail(err, "holds no variable of numbers but coordinates; name one with --array");
}

static bool read_result(Reader *self, const Meta *meta, Error *err) {
    const char *path = nullptr;
    json_t *catalog_index = nullptr, *columns = json_object_get(meta->json, "columns");
    json_object_foreach(self->paths, path, catalog_index) {
        bool is_described = json_object_get(json_object_get(meta->json, "axes"), path);
        for (size_t i = 0; i < json_array_size(columns); i++)
            is_described |= strcmp(json_string_value(json_array_get(columns, i)), path) == 0;
        if (is_described && !add_variable(self, path, true, err))
            return false;
    }
    return meta_apply(meta, self->input->name, self->dataset, err) &&
           (self->dataset->main_index >= 0 || (self->options->array && self->dataset->count > 0) ||
            fail(err, "has no variable '%s', which its meta names as the main one", meta->main));
}

// Adds the other arrays that gsig wrote with the main array's dimensions, such as a flow's dy and
// dx.
static bool read_auxiliary_arrays(Reader *self, const Meta *meta, Error *err) {
    Dataset *dataset = self->dataset;
    const NetcdfVariable *main_variable = get_variable(self, dataset->arrays->name);
    const char *path = nullptr;
    json_t *catalog_index = nullptr;
    json_object_foreach(self->paths, path, catalog_index) {
        if (dataset_find(dataset, path) || json_object_get(self->support_names, path) ||
            !json_object_get(json_object_get(meta->json, "axes"), path))
            continue;
        const NetcdfVariable *other = get_variable(self, path);
        if (!shape_equal(&other->shape, &main_variable->shape) ||
            memcmp(other->dimensions, main_variable->dimensions,
                   main_variable->shape.ndim * sizeof *main_variable->dimensions) != 0) {
            log_warning(
                "%s: '%s' has other dimensions than '%s', so it is left out; --array reads it",
                self->input->name, path, main_variable->name);
            continue;
        }
        if (!add_variable(self, path, true, err))
            return false;
        Array *array = &dataset->arrays[dataset->count - 1];
        array->axes = dataset->arrays->axes;
        array->axes.values = (ValueAxis){};
        read_value_axis(other, &array->axes.values);
        meta_restore_missing_flags(meta->json, path, array);
    }
    return true;
}

// The axes of plain data come from the coordinate variables, because an edit in xarray updates
// those but not the meta.
static bool read_file(Reader *self, Error *err) {
    Dataset *dataset = self->dataset;
    const Meta *meta = &self->meta;
    const char *text = attributes_get_text(self->catalog.globals, NETCDF_META);
    index_variables(self);
    if (*text && !meta_decode(text, &self->meta, err))
        return false;
    if (json_is_object(json_object_get(meta->json, "transform")))
        return read_result(self, meta, err);
    meta_restore_source(meta, dataset);
    if (!read_plain(self, meta->main, err))
        return false;
    if (dataset->main_index < 0)
        return true;
    if (!dataset->is_main_explicit && !read_auxiliary_arrays(self, meta, err))
        return false;
    for (int i = 0; i < dataset->count; i++)
        if (!netcdf_resample_time(&self->resampling, &dataset->arrays[i], err))
            return false;
    if (!dataset_order_axes(dataset, err))
        return false;
    meta_restore_missing_flags(meta->json, dataset->arrays->name, dataset->arrays);
    return true;
}

bool netcdf_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err) {
    Reader reader = {input, options, dataset, .paths = json_object(),
                     .support_names = json_object()};
    bool ok = netcdf_open(&reader.catalog, input, err);
    if (ok)
        ok = read_file(&reader, err);
    netcdf_close(&reader.catalog);
    memory_free(reader.resampling.source_indices);
    json_decref(reader.meta.json);
    json_decref(reader.paths);
    json_decref(reader.support_names);
    return ok;
}
