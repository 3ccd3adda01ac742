// Version 7.3. A variable is a dataset with its axes reversed, or a group, and an attribute names
// its class.
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/array/strided.h"
#include "io/hdf5/tasks.h"
#include "io/mat/file.h"

static int get_class_type(const Hdf5Object *object) {
    const char *name = object->matlab_class;
    static const char *const numeric_classes[] = {"double", "single", "int8",   "uint8", "int16",
                                                  "uint16", "int32",  "uint32", "int64", "uint64"};
    if (object->is_matlab_sparse)
        return MAT_C_SPARSE;
    for (int i = 0; i <= MAT_C_UINT64 - MAT_C_DOUBLE; i++)
        if (strcmp(name, numeric_classes[i]) == 0)
            return MAT_C_DOUBLE + i;
    return strcmp(name, "logical") == 0           ? MAT_C_UINT8
           : strcmp(name, "char") == 0            ? MAT_C_CHAR
           : strcmp(name, "cell") == 0            ? MAT_C_CELL
           : strcmp(name, "struct") == 0          ? MAT_C_STRUCT
           : strcmp(name, "function_handle") == 0 ? MAT_C_FUNCTION
                                                  : MAT_C_OBJECT;
}

static bool is_struct_field(const Listing *listing, const char *name) {
    const size_t length = strrchr(name, '.') - name;
    for (int i = listing->count - 1; i >= 0; i--) {
        const Variable *variable = &listing->variables[i];
        if (strlen(variable->name) == length && strncmp(variable->name, name, length) == 0)
            return variable->class_type == MAT_C_STRUCT;
    }
    return false;
}

// Selects the numeric dataset at `path`, which belongs to `variable`.
static bool select_numeric_dataset(const MatFile *file, const char *path, const Variable *variable,
                                   Hdf5Selection *selection, Error *err) {
    if (!hdf5_select(file->hdf5, path, selection, err))
        return false;
    json_decref(selection->attributes);
    return selection->object.is_numeric || variable_fail_damaged(variable, err);
}

static bool read_selection(const MatFile *file, const Hdf5Selection *selection, void *out,
                           Error *err) {
    const Box box = {.shape = selection->object.numeric_info.shape};
    return remote_read_box(file->hdf5, &selection->variable, &box, out, err);
}

// The dataset of an empty variable stores its shape instead of values.
static bool read_empty_shape(const MatFile *file, const char *path, Variable *variable,
                             Error *err) {
    Hdf5Selection selection;
    if (!select_numeric_dataset(file, path, variable, &selection, err))
        return false;
    const Hdf5NumericInfo *numeric_info = &selection.object.numeric_info;
    const int64_t ndim = shape_get_element_count(&numeric_info->shape);
    variable->shape = (Shape){.ndim = 2};
    if (ndim < 0 || ndim > MAX_DIMS || numeric_info->is_complex)
        return true;
    uint64_t stored[MAX_DIMS] = {};
    if (!read_selection(file, &selection, stored, err))
        return false;
    Shape shape = {.ndim = (int)ndim};
    dtype_convert(shape.size, DTYPE_I64, stored, numeric_info->component_dtype, ndim);
    if (shape_get_element_count(&shape) == 0)
        variable->shape = shape;
    return true;
}

static bool list_object(void *state, const char *path, const Hdf5Object *object, Error *err) {
    MatFile *file = state;
    Listing *listing = &file->listing;
    if (*path == '#' || strlen(path) >= MAX_NAME) // MATLAB's internal storage for cell contents
        return true;
    Variable *variable = listing_add(listing, path, MAX_NAME, err);
    if (!variable)
        return false;
    for (char *slash; (slash = strchr(variable->name, '/')); variable->is_field = true)
        *slash = '.';
    if (variable->is_field && !is_struct_field(listing, variable->name)) {
        listing->count--;
        return true;
    }
    const Hdf5NumericInfo numeric_info = object->numeric_info;
    const bool is_numeric = object->is_numeric;
    variable->class_type = get_class_type(object);
    variable->is_logical = strcmp(object->matlab_class, "logical") == 0;
    variable->has_too_many_axes = numeric_info.shape.ndim > MAX_DIMS;
    variable->is_complex = numeric_info.is_complex;
    if (is_numeric && object->is_matlab_empty)
        return read_empty_shape(file, path, variable, err);
    for (int axis = numeric_info.shape.ndim - 1; is_numeric && axis >= 0; axis--)
        variable_add_axis(variable, numeric_info.shape.size[axis]);
    if (!is_numeric && !variable->has_too_many_axes &&
        (variable->class_type >= MAT_C_DOUBLE || variable->class_type == MAT_C_CHAR) &&
        variable->class_type <= MAT_C_UINT64)
        variable->class_type = MAT_C_OBJECT;
    return true;
}

void mat_close_hdf5(MatFile *file) {
    remote_release(file->hdf5);
}

bool mat_list_hdf5(MatFile *file, Error *err) {
    file->hdf5 = hdf5_open(file->input, err);
    if (!file->hdf5)
        return false;
    return hdf5_visit(file->hdf5, true, list_object, file, err);
}

typedef struct {
    char text[2 * MAX_NAME];
} ObjectPath;

// `suffix` is empty, or a slash and the name of a member of the variable's group.
static ObjectPath get_object_path(const Variable *variable, const char *suffix) {
    ObjectPath path;
    snprintf(path.text, sizeof path.text, "%s%s", variable->name, suffix);
    for (char *letter = path.text; variable->is_field && *letter; letter++)
        if (*letter == '.')
            *letter = '/';
    return path;
}

// Complex values are stored interleaved, and are deinterleaved into the second half of the block.
bool mat_fetch_hdf5(const MatFile *file, const Variable *variable, MatValues *values, Error *err) {
    Hdf5Selection selection;
    if (!select_numeric_dataset(file, get_object_path(variable, "").text, variable, &selection,
                                err))
        return false;
    const Hdf5NumericInfo numeric_info = selection.object.numeric_info;
    if (shape_get_element_count(&numeric_info.shape) != shape_get_element_count(&variable->shape) ||
        numeric_info.is_complex != variable->is_complex)
        return variable_fail_damaged(variable, err);
    values->dtype =
        numeric_info.is_complex
            ? precision_get_real_dtype(dtype_get_precision(numeric_info.component_dtype))
            : numeric_info.component_dtype;
    values->count = shape_get_element_count(&numeric_info.shape);
    const int64_t size = dtype_get_size(values->dtype);
    char *block = values->block = values->components[0] =
        memory_alloc(values->count, size * (numeric_info.is_complex ? 4 : 1), err);
    if (!block || !read_selection(file, &selection, block, err))
        return false;
    for (int component = 0; numeric_info.is_complex && component < 2; component++) {
        values->components[component] = block + (2 + component) * values->count * size;
        copy_strided(values->components[component], size, block + component * size, 2 * size,
                     values->count, size);
    }
    return true;
}

static bool read_group_member(const MatFile *file, const Variable *variable, const char *suffix,
                              Array *array, Error *err) {
    Hdf5Selection selection;
    if (!select_numeric_dataset(file, get_object_path(variable, suffix).text, variable, &selection,
                                err))
        return false;
    *array =
        (Array){.dtype = selection.variable.dtype, .shape = selection.object.numeric_info.shape};
    if (!array_alloc(array, err))
        return false;
    return read_selection(file, &selection, array->data, err);
}

// A sparse variable is a group, and an attribute counts its rows.
bool mat_fetch_sparse_hdf5(const MatFile *file, const Variable *variable, Array *members,
                           int64_t *size, Error *err) {
    static const char *const suffixes[] = {"/ir", "/jc", "/data"};
    Hdf5Selection group;
    if (!hdf5_select(file->hdf5, get_object_path(variable, "").text, &group, err))
        return false;
    const json_t *row_counts = json_object_get(group.attributes, "MATLAB_sparse");
    const bool has_row_count = json_array_size(row_counts) == 1;
    const double row_count = json_number_value(json_array_get(row_counts, 0));
    json_decref(group.attributes);
    if (!has_row_count)
        return variable_fail_damaged(variable, err);
    for (int i = 0; i < COUNT_OF(suffixes); i++)
        if (!read_group_member(file, variable, suffixes[i], &members[i], err))
            return false;
    dtype_convert(size, DTYPE_I64, &row_count, DTYPE_F64, 1);
    size[1] = array_get_element_count(&members[MEMBER_STARTS]) - 1;
    return true;
}
