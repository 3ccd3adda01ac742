// A NetCDF file that is open in a worker process. Functions that call the library run there.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/numbers.h"
#include "io/hdf5/array.h"
#include "io/netcdf/netcdf.h"

enum { MAX_GROUP_DEPTH = 16, MAX_METADATA_BYTES = 64 << 20, END_OF_CATALOG = -1 };

// The state of a worker.
static OpenRequest open_request;
static int open_file = -1;
static hid_t open_hdf5_file = -1;  // the same file, if it is NetCDF-4
static json_t *open_datasets;      // the identifiers of the variables that serve_check found there
static hid_t checked_dataset = -1; // the last of those

static int get_group_id(int64_t handle) {
    return (int)(handle >> 32);
}

static int get_variable_id(int64_t handle) {
    return (int)(handle & INT32_MAX);
}

static bool check_status(int status, Error *err) {
    return status == NC_NOERR ||
           fail(err, "is a truncated or damaged NetCDF file (%s)", netcdf.nc_strerror(status));
}

// Returns the complex dtype of a compound of two floats, real component first; otherwise
// DTYPE_COUNT.
static DType get_compound_dtype(int group, nc_type type) {
    size_t size = 0, field_count = 0;
    nc_type member_types[2] = {};
    char first_name[NC_MAX_NAME + 1] = "";
    if (netcdf.nc_inq_compound(group, type, nullptr, &size, &field_count) || field_count != 2 ||
        netcdf.nc_inq_compound_field(group, type, 0, first_name, nullptr, &member_types[0], nullptr,
                                     nullptr) ||
        netcdf.nc_inq_compound_field(group, type, 1, nullptr, nullptr, &member_types[1], nullptr,
                                     nullptr) ||
        member_types[0] != member_types[1] ||
        (strcmp(first_name, "r") != 0 && strcmp(first_name, "real") != 0))
        return DTYPE_COUNT;
    if (member_types[0] == NC_FLOAT && size == 8)
        return DTYPE_C64;
    return member_types[0] == NC_DOUBLE && size == 16 ? DTYPE_C128 : DTYPE_COUNT;
}

// Returns NaN for bytes, which have no default, and for integers written in no-fill mode, as gsig's
// are.
static double get_default_fill(int group, int id, nc_type type) {
    static const double fills[NC_MAX_ATOMIC_TYPE + 1] = {[NC_SHORT] = NC_FILL_SHORT,
                                                         [NC_USHORT] = NC_FILL_USHORT,
                                                         [NC_INT] = NC_FILL_INT,
                                                         [NC_UINT] = NC_FILL_UINT,
                                                         [NC_INT64] = (double)NC_FILL_INT64,
                                                         [NC_UINT64] = (double)NC_FILL_UINT64};
    if (type == NC_FLOAT || type == NC_DOUBLE)
        return NC_FILL_DOUBLE;
    if (type < 0 || type > NC_MAX_ATOMIC_TYPE || fills[type] == 0)
        return NAN;
    int is_unfilled = 0;
    netcdf.nc_inq_var_fill(group, id, &is_unfilled, nullptr);
    return is_unfilled ? NAN : fills[type];
}

static bool inspect_variable(int group, int id, NetcdfVariable *variable, Error *err) {
    variable->storage = (RemoteVariable){.handle = (int64_t)group << 32 | id, .dtype = DTYPE_COUNT};
    int ndim = 0;
    if (!check_status(
            netcdf.nc_inq_var(group, id, variable->name, &variable->type, &ndim, nullptr, nullptr),
            err))
        return false;
    if (ndim > MAX_DIMS + 1)
        return true;
    netcdf.nc_inq_var(group, id, nullptr, nullptr, nullptr, variable->dimensions, nullptr);
    DType dtype = variable->type > NC_MAX_ATOMIC_TYPE ? get_compound_dtype(group, variable->type)
                                                      : netcdf_type_to_dtype(variable->type);
    for (int axis = 0; axis < ndim; axis++) {
        char name[NC_MAX_NAME + 1] = "";
        size_t size = 0;
        if (!check_status(netcdf.nc_inq_dim(group, variable->dimensions[axis], name, &size), err))
            return false;
        if (axis == ndim - 1 && size == 2 && strcmp(name, "complex") == 0 &&
            (dtype == DTYPE_F32 || dtype == DTYPE_F64)) {
            dtype = precision_get_complex_dtype(dtype_get_precision(dtype));
            break;
        }
        if (axis == MAX_DIMS)
            return true;
        memcpy(variable->dimension_names[axis], name, sizeof name);
        variable->shape.size[variable->shape.ndim++] = (int64_t)size;
    }
    variable->storage.dtype = dtype;
    variable->default_fill = get_default_fill(group, id, variable->type);
    size_t chunk_sizes[MAX_DIMS + 1];
    int layout = NC_CONTIGUOUS;
    netcdf.nc_inq_var_chunking(group, id, &layout, chunk_sizes);
    Shape *chunk = &variable->storage.chunk;
    for (int axis = 0; layout == NC_CHUNKED && axis < variable->shape.ndim; axis++)
        chunk->size[chunk->ndim++] = (int64_t)chunk_sizes[axis];
    return true;
}

static void add_attribute(int group, int id, const char *name, json_t *attributes) {
    nc_type type = 0;
    size_t count = 0;
    if (netcdf.nc_inq_att(group, id, name, &type, &count) != NC_NOERR)
        return;
    void *buffer = calloc(count + 1, sizeof(double));
    if (!buffer)
        return;
    if (type == NC_CHAR) {
        if (netcdf.nc_get_att_text(group, id, name, buffer) == NC_NOERR)
            attributes_set_text(attributes, name, buffer);
    } else if (type == NC_STRING && count == 1) {
        if (netcdf.nc_get_att_string(group, id, name, (char **)buffer) == NC_NOERR) {
            if (*(char **)buffer)
                attributes_set_text(attributes, name, *(char **)buffer);
            netcdf.nc_free_string(1, (char **)buffer);
        }
    } else if (netcdf_type_to_dtype(type) != DTYPE_COUNT) {
        if (netcdf.nc_get_att_double(group, id, name, buffer) == NC_NOERR)
            attributes_set_numbers(attributes, name, netcdf_type_to_dtype(type), buffer,
                                   (int64_t)count);
    }
    free(buffer);
}

// Returns a new object with the text and numeric attributes. `id` may be NC_GLOBAL.
static json_t *read_attributes(int group, int id) {
    json_t *attributes = json_object();
    char name[NC_MAX_NAME + 1];
    for (int i = 0; netcdf.nc_inq_attname(group, id, i, name) == NC_NOERR; i++)
        add_attribute(group, id, name, attributes);
    return attributes;
}

static bool list_group(int group, const char *prefix, int depth, FILE *reply, json_t *attributes,
                       Error *err) {
    int variable_count = 0;
    netcdf.nc_inq(group, nullptr, &variable_count, nullptr, nullptr);
    for (int id = 0; id < variable_count; id++) {
        worker_report_progress(0);
        NetcdfVariable variable = {};
        snprintf(variable.group, sizeof variable.group, "%s", prefix);
        if (!inspect_variable(group, id, &variable, err))
            return false;
        fwrite(&variable, sizeof variable, 1, reply);
        json_array_append_new(attributes, read_attributes(group, id));
    }
    int group_count = 0;
    netcdf.nc_inq_grps(group, &group_count, nullptr);
    if (group_count == 0 || depth == MAX_GROUP_DEPTH)
        return true;
    int *groups = calloc(group_count, sizeof *groups);
    if (!groups)
        return fail(err, "not enough memory");
    bool ok = check_status(netcdf.nc_inq_grps(group, nullptr, groups), err);
    for (int i = 0; ok && i < group_count; i++) {
        char name[NC_MAX_NAME + 1] = "";
        char path[MAX_NAME];
        netcdf.nc_inq_grpname(groups[i], name);
        if (snprintf(path, sizeof path, "%s%s/", prefix, name) < MAX_NAME)
            ok = list_group(groups[i], path, depth + 1, reply, attributes, err);
    }
    free(groups);
    return ok;
}

// Replies with each NetcdfVariable, one with the handle END_OF_CATALOG, and a JSON list of the
// global attributes and then each variable's.
static bool serve_open(const void *request, FILE *reply, Error *err) {
    open_request = *(const OpenRequest *)request;
    // nc_open parses every variable's metadata without a callback.
    struct stat status = {};
    stat(open_request.path, &status);
    worker_report_progress(min64(status.st_size, MAX_METADATA_BYTES));
    if (!check_status(netcdf.nc_open(open_request.path, NC_NOWRITE, &open_file), err))
        return false;
    open_hdf5_file = hdf5_open_file(open_request.path);
    open_datasets = json_array();
    json_t *attributes = json_pack("[o]", read_attributes(open_file, NC_GLOBAL));
    if (!list_group(open_file, "", 0, reply, attributes, err)) {
        json_decref(attributes);
        return false;
    }
    fwrite(&(NetcdfVariable){.storage.handle = END_OF_CATALOG}, sizeof(NetcdfVariable), 1, reply);
    return remote_write_json(attributes, reply, err);
}

static bool serve_close(const void *, FILE *, Error *err) {
    for (size_t i = 0; i < json_array_size(open_datasets); i++)
        hdf5_close(json_integer_value(json_array_get(open_datasets, i)));
    json_decref(open_datasets);
    open_datasets = nullptr;
    hdf5_close(open_hdf5_file);
    checked_dataset = -1;
    open_hdf5_file = -1;
    hdf5_restore_directory();
    return check_status(netcdf.nc_close(open_file), err);
}

static bool read_box(int64_t handle, DType dtype, const Box *box, void *out, Error *err) {
    size_t first[MAX_DIMS + 1] = {};
    size_t counts[MAX_DIMS + 1] = {};
    for (int axis = 0; axis < box->shape.ndim; axis++) {
        first[axis] = box->first[axis];
        counts[axis] = box->shape.size[axis];
    }
    counts[box->shape.ndim] = 2; // used only if there is a trailing complex dimension
    const int group = get_group_id(handle);
    const int id = get_variable_id(handle);
    int status = NC_NOERR;
    if (dtype == DTYPE_F32)
        status = netcdf.nc_get_vara_float(group, id, first, counts, out);
    else if (dtype == DTYPE_F64)
        status = netcdf.nc_get_vara_double(group, id, first, counts, out);
    else
        status = netcdf.nc_get_vara(group, id, first, counts, out);
    if (status != NC_NOERR && !hdf5_check_filters(checked_dataset, err))
        return false;
    return check_status(status, err);
}

bool netcdf_open(NetcdfCatalog *catalog, const Input *input, Error *err) {
    static const RemoteDriver driver = {
        .level = 1, .open = serve_open, .close = serve_close, .read_box = read_box};
    *catalog = (NetcdfCatalog){};
    if (!netcdf_load(err))
        return false;
    if (!hdf5_has_signature(input) && !netcdf_check_classic(input, err))
        return false;
    WorkerReply reply = {};
    catalog->file = remote_open(&driver, input, &reply, err);
    if (!catalog->file)
        return false;
    catalog->variables = (NetcdfVariable *)reply.bytes;
    while (catalog->variables[catalog->variable_count].storage.handle != END_OF_CATALOG)
        catalog->variable_count++;
    catalog->json =
        remote_parse_json(&reply, (catalog->variable_count + 1) * sizeof(NetcdfVariable), err);
    catalog->globals = json_array_get(catalog->json, 0);
    for (int i = 0; i < catalog->variable_count; i++)
        catalog->variables[i].attributes = json_array_get(catalog->json, i + 1);
    return catalog->json != nullptr;
}

void netcdf_close(NetcdfCatalog *catalog) {
    remote_release(catalog->file);
    free(catalog->variables);
    json_decref(catalog->json);
}

const NetcdfVariable *netcdf_find_variable(const NetcdfCatalog *catalog,
                                           const NetcdfVariable *origin, const char *name) {
    // A group's variables precede those of the groups within it.
    for (int i = catalog->variable_count - 1; i >= 0; i--) {
        const NetcdfVariable *variable = &catalog->variables[i];
        if (strcmp(variable->name, name) == 0 &&
            strncmp(origin->group, variable->group, strlen(variable->group)) == 0)
            return variable;
    }
    return nullptr;
}

// An HDF5 file with dimension scales is read as NetCDF, and may keep its values in other files.
// Replies with the variable's RawStorage.
static bool serve_check(const void *request, FILE *reply, Error *err) {
    const NetcdfVariable *variable = request;
    char path[sizeof variable->group + sizeof variable->name];
    snprintf(path, sizeof path, "%s%s", variable->group, variable->name);
    checked_dataset = hdf5.H5Oopen(open_hdf5_file, path, H5P_DEFAULT);
    json_array_append_new(open_datasets, json_integer(checked_dataset));
    const RawStorage raw = hdf5_find_raw_storage(checked_dataset, open_request.path);
    fwrite(&raw, sizeof raw, 1, reply);
    return checked_dataset < 0 || hdf5_check_sources(checked_dataset, &open_request, err);
}

bool netcdf_attach_array(const NetcdfCatalog *catalog, const Input *input,
                         const NetcdfVariable *variable, bool ignores_fill, Array *array,
                         Error *err) {
    static_assert(sizeof *variable <= WORKER_MAX_REQUEST_BYTES);
    RemoteVariable storage = variable->storage;
    if (hdf5_has_signature(input)) {
        WorkerReply reply = {};
        if (!remote_call(catalog->file, serve_check, variable, sizeof *variable, &reply, err))
            return false;
        const RawStorage *raw = (const RawStorage *)reply.bytes;
        if (raw->dtype == storage.dtype && shape_equal(&raw->shape, &variable->shape))
            storage.raw = *raw;
        free(reply.bytes);
    }
    const Packing packing = packing_from_attributes(variable->attributes, variable->storage.dtype,
                                                    variable->default_fill, ignores_fill);
    array->shape = variable->shape;
    return remote_attach_array(catalog->file, input, &storage, &packing, array, err);
}

static bool serve_labels(const void *request, FILE *reply, Error *err) {
    const NetcdfVariable *variable = request;
    const int group = get_group_id(variable->storage.handle);
    const int id = get_variable_id(variable->storage.handle);
    const bool has_pointers = variable->type == NC_STRING;
    const int64_t count = variable->shape.size[0];
    const int64_t width =
        has_pointers ? (int64_t)sizeof(char *) : shape_get_last_size(&variable->shape);
    char *buffer = calloc(max64(count, 1), max64(width, 1));
    if (!buffer)
        return fail(err, "not enough memory for the labels in '%s'", variable->name);
    char **strings = (char **)buffer;
    const int status = has_pointers ? netcdf.nc_get_var_string(group, id, strings)
                                    : netcdf.nc_get_var_text(group, id, buffer);
    json_t *labels = json_array();
    for (int64_t i = 0; status == NC_NOERR && i < count; i++) {
        const char *text = buffer + i * width;
        json_t *label =
            has_pointers ? json_string(strings[i]) : json_stringn(text, strnlen(text, width));
        json_array_append_new(labels, label ? label : json_string(""));
    }
    if (has_pointers && status == NC_NOERR)
        netcdf.nc_free_string(count, strings);
    free(buffer);
    if (!remote_write_json(labels, reply, err))
        return false;
    return check_status(status, err);
}

json_t *netcdf_read_labels(const NetcdfCatalog *catalog, const NetcdfVariable *variable,
                           Error *err) {
    WorkerReply reply = {};
    if (!remote_call(catalog->file, serve_labels, variable, sizeof *variable, &reply, err))
        return nullptr;
    json_t *labels = remote_parse_json(&reply, 0, err);
    free(reply.bytes);
    return labels;
}
