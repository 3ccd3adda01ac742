// NetCDF-4: a variable for each array, and a dimension with coordinates for each distinct axis.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"
#include "io/meta/meta.h"
#include "io/netcdf/netcdf.h"

typedef struct {
    char stem[MAX_NAME], name[2 * MAX_NAME + 16];
    Axis axis;
    int64_t size;
    int id;
} OutputDimension;

typedef struct {
    Output *output;
    Dataset *dataset;
    int file, complex_dimension; // `complex_dimension` is -1 until it is defined
    OutputDimension *dimensions;
    int count;
    const Array *array; // the array being written
    int variable;
} Writer;

// HDF5 leaves the cause of a failed write in errno.
static bool check_status(const Writer *self, int status, Error *err) {
    if (status == NC_NOERR)
        return true;
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
        return output_fail(self->output, err);
    error_set(err, ERROR_FAILURE, "cannot write: %s", netcdf.nc_strerror(status));
    return output_locate(self->output, err);
}

static int write_text_attribute(const Writer *self, int variable, const char *name,
                                const char *text) {
    return *text ? netcdf.nc_put_att_text(self->file, variable, name, strlen(text), text)
                 : NC_NOERR;
}

// For nonuniform positions, the coordinate variable has the dimension's name, so the labels get a
// suffix.
static bool write_labels(const Writer *self, const OutputDimension *dimension, const json_t *labels,
                         Error *err) {
    char name[sizeof dimension->name + sizeof NETCDF_LABELS];
    snprintf(name, sizeof name, "%s%s", dimension->name,
             dimension->axis.positions == COORDINATES_UNIFORM ? "" : NETCDF_LABELS);
    int variable = 0,
        status = netcdf.nc_def_var(self->file, name, NC_STRING, 1, &dimension->id, &variable);
    for (size_t i = 0; !status && i < json_array_size(labels); i++)
        status = netcdf.nc_put_var1_string(
            self->file, variable, &i,
            &(const char *){json_string_value(json_array_get(labels, i))});
    return check_status(self, status, err);
}

static bool write_coordinates(const Writer *self, const OutputDimension *dimension, Error *err) {
    const Axis *axis = &dimension->axis;
    if ((int64_t)json_array_size(axis->labels) == dimension->size && axis->labels)
        return write_labels(self, dimension, axis->labels, err);
    const bool has_coordinates = axis->unit[0] || axis->start != 0 || axis->step != 0 ||
                                 json_object_get(axis->dimension, "values");
    if (!has_coordinates || axis->positions != COORDINATES_UNIFORM)
        return true;
    double *values = memory_alloc(dimension->size, sizeof *values, err);
    if (!values)
        return false;
    json_t *attributes = netcdf_restore_axis(axis, dimension->size, values);
    for (int64_t i = 0; !attributes && i < dimension->size; i++)
        values[i] = axis->role == ROLE_TIME ? axis_get_coordinate(axis, (double)i)
                                            : unit_round(axis_get_coordinate(axis, (double)i));
    const unsigned changes = netcdf_is_axis_unchanged(axis, dimension->size) ? 0 : CHANGED_GRID;
    int variable = 0;
    const bool ok =
        check_status(
            self,
            netcdf.nc_def_var(self->file, dimension->name, NC_DOUBLE, 1, &dimension->id, &variable),
            err) &&
        check_status(self,
                     attributes
                         ? netcdf_write_attributes(self->file, variable, attributes, changes)
                         : write_text_attribute(self, variable, "units", axis_get_unit_name(axis)),
                     err) &&
        check_status(self,
                     netcdf.nc_put_vara(self->file, variable, &(size_t){0},
                                        &(size_t){dimension->size}, values),
                     err);
    memory_free(values);
    return ok;
}

static bool has_same_coordinates(const Axis *a, const Axis *b) {
    return a->start == b->start && axis_get_coordinate(a, 1) == axis_get_coordinate(b, 1) &&
           strcmp(a->unit, b->unit) == 0 &&
           (a->labels == b->labels || json_equal(a->labels, b->labels));
}

// Finds or defines the dimension for an axis. If its name is in use with other coordinates, as for
// the x axes of dwt bands, the array's name is appended.
static bool find_dimension(Writer *self, const Array *array, int axis_index, int *id, Error *err) {
    OutputDimension candidate = {.axis = array->axes.items[axis_index],
                                 .size = array->shape.size[axis_index]};
    const char *source_name = attributes_get_text(candidate.axis.dimension, "name");
    if (array - self->dataset->arrays < self->dataset->column_count)
        candidate.axis = (Axis){}, source_name = "row";
    if (*source_name || candidate.axis.role)
        snprintf(candidate.stem, sizeof candidate.stem, "%s",
                 *source_name ? source_name : role_names[candidate.axis.role]);
    else
        snprintf(candidate.stem, sizeof candidate.stem, "dim_%d", axis_index);
    bool is_name_used = candidate.axis.positions == COORDINATES_UNIFORM &&
                        dataset_find(self->dataset, candidate.stem);
    for (const OutputDimension *existing = self->dimensions;
         existing < self->dimensions + self->count; existing++) {
        if (strcmp(existing->stem, candidate.stem) != 0)
            continue;
        bool is_repeated = false;
        for (int previous_index = 0; previous_index < axis_index; previous_index++)
            is_repeated |= id[previous_index - axis_index] == existing->id;
        *id = existing->id, is_name_used = true;
        if (existing->size == candidate.size &&
            has_same_coordinates(&existing->axis, &candidate.axis) && !is_repeated)
            return true;
    }
    snprintf(candidate.name, sizeof candidate.name, "%s%s%s", candidate.stem,
             is_name_used ? "_" : "", is_name_used ? array->name : "");
    const bool ok =
        check_status(self,
                     netcdf.nc_def_dim(self->file, candidate.name, candidate.size, &candidate.id),
                     err) &&
        write_coordinates(self, &candidate, err);
    self->dimensions[self->count++] = candidate, *id = candidate.id;
    return ok;
}

static bool write_source_coordinates(Writer *self, const Array *array, const int *dimensions,
                                     Error *err) {
    AuxiliaryTarget target = {self->file, self->dataset, array, .dimensions = dimensions};
    if (!netcdf_copy_auxiliary_coordinates(&target, err))
        return false;
    if (!check_status(self, target.status, err))
        return false;
    const int status = netcdf_write_scalar_variables(self->file, self->variable, self->dataset,
                                                     array, target.names);
    return check_status(self, status, err);
}

// Restores the attributes that the variable had in the source file.
static bool define_variable(Writer *self, const Array *array, Error *err) {
    int dimensions[MAX_DIMS + 1], ndim = 0;
    for (; ndim < array->shape.ndim; ndim++)
        if (!find_dimension(self, array, ndim, &dimensions[ndim], err))
            return false;
    if (dtype_is_complex(array->dtype) && self->complex_dimension < 0 &&
        !check_status(self, netcdf.nc_def_dim(self->file, "complex", 2, &self->complex_dimension),
                      err))
        return false;
    if (dtype_is_complex(array->dtype))
        dimensions[ndim++] = self->complex_dimension;
    const json_t *source = self->dataset->transform
                               ? nullptr
                               : json_object_get(self->dataset->source.header, "netcdf");
    json_t *attributes = json_copy(json_object_get(source, "attributes"));
    if (strlen(attributes_get_text(attributes, "units")) < MAX_UNIT)
        json_object_del(attributes, "units");
    const ValueAxis *values = &array->axes.values;
    const bool ok =
        check_status(self,
                     netcdf.nc_def_var(self->file, array->name,
                                       netcdf_type_from_dtype(array->dtype), ndim, dimensions,
                                       &self->variable),
                     err) &&
        check_status(self,
                     netcdf_write_attributes(self->file, self->variable, attributes,
                                             netcdf_find_changes(self->dataset, array)),
                     err) &&
        check_status(self, write_text_attribute(self, self->variable, "units", values->unit),
                     err) &&
        check_status(self,
                     write_text_attribute(self, self->variable, "quantity",
                                          values->quantity ? quantity_names[values->quantity] : ""),
                     err);
    json_decref(attributes);
    if (!ok || self->dataset->transform)
        return ok;
    return write_source_coordinates(self, array, dimensions, err);
}

static bool write_chunk(void *state, const Chunk *chunk, Error *err) {
    const Writer *self = state;
    const Array *array = self->array;
    bool ok = true;
    hdf5_lock();
    for (int64_t written_count = 0; ok && written_count < chunk->count;) {
        const Box box = box_from_range(&array->shape, chunk->first + written_count,
                                       chunk->count - written_count);
        size_t first[MAX_DIMS + 1] = {}, counts[MAX_DIMS + 1] = {};
        for (int axis = 0; axis < box.shape.ndim; axis++)
            first[axis] = box.first[axis], counts[axis] = box.shape.size[axis];
        counts[box.shape.ndim] = 2; // if it is complex
        errno = 0;
        ok = check_status(self,
                          netcdf.nc_put_vara(self->file, self->variable, first, counts,
                                             (const char *)chunk->data +
                                                 written_count * dtype_get_size(array->dtype)),
                          err);
        written_count += shape_get_element_count(&box.shape);
    }
    hdf5_unlock();
    return ok;
}

// Plain data get their auxiliary coordinates as variables, so `meta` does not repeat them.
static char *encode_meta(const Dataset *dataset, Error *err) {
    json_t *source = json_object_get(dataset->source.header, "netcdf");
    if (dataset->transform || !json_object_get(source, NETCDF_EMBEDDED))
        return meta_encode(dataset, err);
    Dataset stripped = *dataset;
    stripped.source.header = json_copy(dataset->source.header);
    source = json_copy(source);
    json_object_del(source, NETCDF_EMBEDDED);
    json_object_set_new(stripped.source.header, "netcdf", source);
    char *text = meta_encode(&stripped, err);
    json_decref(stripped.source.header);
    return text;
}

// The main array's dimensions are defined first, so that they get the names without a suffix.
static bool define_variables(Writer *self, Error *err) {
    Dataset *dataset = self->dataset;
    const json_t *source = json_object_get(dataset->source.header, "netcdf");
    if (!dataset->transform && dataset->count == 1 && *attributes_get_text(source, "name"))
        snprintf(dataset->arrays->name, MAX_NAME, "%s", attributes_get_text(source, "name"));
    const unsigned changes = netcdf_find_changes(dataset, dataset_get_main(dataset));
    char *meta = encode_meta(dataset, err);
    bool ok = meta &&
              check_status(self, netcdf.nc_set_fill(self->file, NC_NOFILL, &(int){0}), err) &&
              check_status(self,
                           netcdf_write_attributes(self->file, NC_GLOBAL,
                                                   json_object_get(source, "globals"), changes),
                           err) &&
              check_status(self, write_text_attribute(self, NC_GLOBAL, NETCDF_META, meta), err);
    free(meta);
    const Array *main_array = dataset_get_main(dataset);
    for (int axis_index = 0, ids[MAX_DIMS]; ok && axis_index < main_array->shape.ndim; axis_index++)
        ok = find_dimension(self, main_array, axis_index, &ids[axis_index], err);
    for (int i = 0; ok && i < dataset->count; i++)
        ok = define_variable(self, &dataset->arrays[i], err);
    return ok;
}

bool netcdf_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err) {
    (void)options;
    Writer self = {.output = output, .dataset = dataset, .complex_dimension = -1};
    if (!netcdf_load(err) || !output_make_named(output, err))
        return false;
    self.dimensions =
        memory_alloc((int64_t)dataset->count * MAX_DIMS, sizeof *self.dimensions, err);
    hdf5_lock();
    errno = 0;
    const bool is_created =
        self.dimensions &&
        check_status(&self,
                     netcdf.nc_create(output->temporary.path, NC_NETCDF4 | NC_CLOBBER, &self.file),
                     err);
    bool ok = is_created && define_variables(&self, err);
    for (int i = 0; ok && i < dataset->count; i++) {
        self.array = &dataset->arrays[i];
        ok = check_status(&self, netcdf.nc_inq_varid(self.file, self.array->name, &self.variable),
                          err);
        hdf5_unlock();
        ok = ok && array_stream(&dataset->arrays[i], write_chunk, &self, err);
        hdf5_lock();
    }
    const int close_status = is_created ? netcdf.nc_close(self.file) : NC_NOERR;
    hdf5_unlock();
    memory_free(self.dimensions);
    return ok && check_status(&self, close_status, err);
}
