// Auxiliary coordinates, such as the latitude and longitude of a projected grid. They can be larger
// than the data, so they are read from the source file only when an output needs them.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/data/lazy/region.h"
#include "io/file/fd_path.h"
#include "io/netcdf/netcdf.h"

static const char path_key[] = "netcdf_source_path";

bool netcdf_is_auxiliary(const NetcdfVariable *coordinate) {
    if (!coordinate || coordinate->shape.ndim == 0 || coordinate->storage.dtype > DTYPE_F64)
        return false;
    return coordinate->shape.ndim > 1 ||
           strcmp(coordinate->name, coordinate->dimension_names[0]) != 0;
}

static json_t *get_source(const Dataset *dataset) {
    return json_object_get(dataset->source.header, "netcdf");
}

// The path is stored with the labels, which unlike Source.header are not saved.
bool netcdf_retain_auxiliary_coordinates(const NetcdfCatalog *catalog, const Input *input,
                                         const NetcdfVariable *variable, Dataset *dataset,
                                         Error *err) {
    if (!*attributes_get_text(variable->attributes, "coordinates"))
        return true;
    char path[PATH_MAX];
    if (!realpath(get_fd_path(input->fd).text, path))
        return netcdf_embed_coordinates(catalog, input, variable, get_source(dataset), err);
    dataset_adopt_json(dataset, json_pack("{ss ss}", path_key, path, "group", variable->group));
    return true;
}

static const json_t *find_source_record(const Dataset *dataset) {
    for (size_t i = 0; i < json_array_size(dataset->labels); i++)
        if (json_object_get(json_array_get(dataset->labels, i), path_key))
            return json_array_get(dataset->labels, i);
    return nullptr;
}

// Returns the source index of the first element of `axis`, or -1 unless the axis is a crop with
// stride 1.
static int64_t find_crop_offset(const Axis *axis, int64_t count, int64_t source_count) {
    const json_t *original = axis->dimension;
    const double start = json_number_value(json_object_get(original, "start"));
    const double step = json_number_value(json_object_get(original, "step"));
    const double first = (axis->start - start) / step;
    const double last = (axis_get_coordinate(axis, (double)(count - 1)) - start) / step;
    const bool is_crop = fabs(first - round(first)) < 1e-3 &&
                         fabs(last - first - (double)(count - 1)) < 1e-3 && round(first) >= 0 &&
                         round(last) < (double)source_count;
    if (!is_crop || role_get_family(axis->role) == FAMILY_BATCH ||
        json_integer_value(json_object_get(original, "count")) != source_count)
        return -1;
    return llround(first);
}

// Finds the box of `coordinate` that corresponds to target->array, and its dimension IDs in the
// output.
static bool find_box(const AuxiliaryTarget *target, const NetcdfVariable *coordinate, Box *box,
                     int *dimensions) {
    const Array *array = target->array;
    *box = (Box){.shape.ndim = coordinate->shape.ndim};
    for (int index = 0; index < coordinate->shape.ndim; index++) {
        int axis = array->shape.ndim - 1;
        while (axis >= 0 && strcmp(attributes_get_text(array->axes.items[axis].dimension, "name"),
                                   coordinate->dimension_names[index]) != 0)
            axis--;
        if (axis < 0)
            return false;
        dimensions[index] = target->dimensions[axis];
        box->shape.size[index] = array->shape.size[axis];
        box->first[index] = find_crop_offset(&array->axes.items[axis], array->shape.size[axis],
                                             coordinate->shape.size[index]);
        if (box->first[index] < 0)
            return false;
    }
    return true;
}

static int write_coordinate(int file, const NetcdfVariable *coordinate, DType dtype, const Box *box,
                            const int *dimensions, const void *values) {
    size_t counts[MAX_DIMS] = {};
    for (int axis = 0; axis < box->shape.ndim; axis++)
        counts[axis] = box->shape.size[axis];
    const unsigned changes = shape_equal(&box->shape, &coordinate->shape) ? 0 : CHANGED_GRID;
    int id = 0;
    int status = netcdf.nc_def_var(file, coordinate->name, netcdf_type_from_dtype(dtype),
                                   box->shape.ndim, dimensions, &id);
    if (status == NC_NOERR)
        status = netcdf_write_attributes(file, id, coordinate->attributes, changes);
    if (status == NC_NOERR)
        status = netcdf.nc_put_vara(file, id, (size_t[MAX_DIMS]){}, counts, values);
    return status;
}

// `array` holds the values of `coordinate`.
static bool copy_coordinate(AuxiliaryTarget *target, const NetcdfVariable *coordinate, Array *array,
                            Error *err) {
    Box box;
    int dimensions[MAX_DIMS];
    int id = 0;
    if (dataset_find(target->dataset, coordinate->name) ||
        !find_box(target, coordinate, &box, dimensions) ||
        netcdf.nc_inq_varid(target->file, coordinate->name, &id) == NC_NOERR)
        return true;
    void *values =
        memory_alloc(shape_get_element_count(&box.shape), dtype_get_size(array->dtype), err);
    const bool ok = values && array_read_region(array, &box, values, err);
    if (ok) {
        target->status =
            write_coordinate(target->file, coordinate, array->dtype, &box, dimensions, values);
        netcdf_append_name(&target->names, coordinate->name);
    }
    memory_free(values);
    return ok;
}

typedef struct {
    const char *path;
    Input input;
    NetcdfCatalog catalog;
    NetcdfVariable origin; // has only the group of the variable that was read
} SourceFile;

// The caller must call close_source_file, even after a failure.
static bool open_source_file(SourceFile *file, const json_t *record, Error *err) {
    *file = (SourceFile){.path = attributes_get_text(record, path_key)};
    snprintf(file->origin.group, sizeof file->origin.group, "%s",
             attributes_get_text(record, "group"));
    if (!input_open(&file->input, file->path, err))
        return false;
    return netcdf_open(&file->catalog, &file->input, err);
}

// Unless `ok`, names the file in `err`.
static void close_source_file(SourceFile *file, bool ok, Error *err) {
    netcdf_close(&file->catalog);
    input_close(&file->input);
    if (!ok)
        error_add_location(err, "%s", file->path);
}

static bool copy_from_file(AuxiliaryTarget *target, const json_t *record, const char *names,
                           Error *err) {
    SourceFile file;
    bool ok = open_source_file(&file, record, err);
    char name[NC_MAX_NAME + 1];
    while (ok && target->status == NC_NOERR && netcdf_parse_next_name(&names, name)) {
        const NetcdfVariable *coordinate = netcdf_find_variable(&file.catalog, &file.origin, name);
        if (!netcdf_is_auxiliary(coordinate))
            continue;
        Array array = {};
        ok = netcdf_attach_array(&file.catalog, &file.input, coordinate, false, &array, err);
        if (ok)
            ok = copy_coordinate(target, coordinate, &array, err);
        array_free(&array);
    }
    close_source_file(&file, ok, err);
    return ok;
}

static bool copy_embedded(AuxiliaryTarget *target, json_t *embedded, Error *err) {
    const char *name = nullptr;
    json_t *encoded = nullptr;
    json_object_foreach(embedded, name, encoded) {
        NetcdfVariable coordinate;
        Array array = {};
        bool ok = netcdf_decode_coordinate(name, encoded, &coordinate, &array, err);
        if (ok)
            ok = copy_coordinate(target, &coordinate, &array, err);
        array_free(&array);
        if (!ok || target->status != NC_NOERR)
            return ok;
    }
    return true;
}

bool netcdf_copy_auxiliary_coordinates(AuxiliaryTarget *target, Error *err) {
    const json_t *source = get_source(target->dataset);
    json_t *embedded = json_object_get(source, NETCDF_EMBEDDED);
    if (embedded)
        return copy_embedded(target, embedded, err);
    const json_t *record = find_source_record(target->dataset);
    const char *names = attributes_get_text(json_object_get(source, "attributes"), "coordinates");
    if (!record || !*names)
        return true;
    return copy_from_file(target, record, names, err);
}

bool netcdf_embed_auxiliary_coordinates(Dataset *dataset, Error *err) {
    const json_t *record = find_source_record(dataset);
    json_t *source = get_source(dataset);
    if (!record || !source || json_object_get(source, NETCDF_EMBEDDED))
        return true;
    SourceFile file;
    bool ok = open_source_file(&file, record, err);
    if (ok)
        ok = netcdf_embed_coordinates(&file.catalog, &file.input, &file.origin, source, err);
    close_source_file(&file, ok, err);
    return ok;
}
