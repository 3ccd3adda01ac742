// Each request has a static function that runs in the worker, and a public one that calls it.
#include <stdlib.h>
#include <string.h>

#include "io/hdf5/tasks.h"

#include "core/base/numbers.h"
#include "io/hdf5/library.h"
#include "io/hdf5/packing.h"

enum { MAX_LINK_DEPTH = 4, MAX_ATTRIBUTE_VALUES = MAX_FILL_COUNT };

// The state of a worker.
static OpenRequest open_request;
static hid_t open_file = -1;
static hid_t selected_object = -1;

static bool serve_open(const void *request, FILE *, Error *err) {
    open_request = *(const OpenRequest *)request;
    open_file = hdf5_open_file(open_request.path);
    return open_file >= 0 ||
           fail(err, "is truncated, damaged or still being written: HDF5 cannot open it");
}

static bool serve_close(const void *, FILE *, Error *) {
    hdf5_close(selected_object);
    hdf5_close(open_file);
    selected_object = -1;
    open_file = -1;
    hdf5_restore_directory();
    return true;
}

RemoteFile *hdf5_open(const Input *input, Error *err) {
    static const RemoteDriver driver = {
        .open = serve_open, .close = serve_close, .read_box = hdf5_read_box};
    return hdf5_load(err) ? remote_open(&driver, input, nullptr, err) : nullptr;
}

static Hdf5Object describe_object(hid_t id, bool is_matlab) {
    Hdf5Object object = {.exists = true};
    object.is_numeric = hdf5_inspect_dataset(id, &object.numeric_info);
    if (is_matlab) {
        hdf5_read_text_attribute(id, "MATLAB_class", object.matlab_class,
                                 sizeof object.matlab_class);
        object.is_matlab_sparse = hdf5_has_attribute(id, ".", "MATLAB_sparse");
        object.is_matlab_empty = hdf5_has_attribute(id, ".", "MATLAB_empty");
    }
    return object;
}

typedef struct {
    FILE *reply; // for each object, an Hdf5Object and its path with a NUL
    bool is_matlab;
    const char *prefix;
    int link_depth;
} Traversal;

static herr_t list_link(hid_t group, const char *name, const H5L_info_t *link, void *state) {
    const Traversal *traversal = state;
    const bool is_external = link->type == H5L_TYPE_EXTERNAL;
    if (link->type != H5L_TYPE_HARD && !is_external)
        return 0;
    worker_report_progress(0);
    const hid_t id = hdf5.H5Oopen(group, name, H5P_DEFAULT);
    if (id < 0 && !is_external)
        return -1;
    const Hdf5Object object =
        id < 0 ? (Hdf5Object){.is_broken_link = true} : describe_object(id, traversal->is_matlab);
    fwrite(&object, sizeof object, 1, traversal->reply);
    fprintf(traversal->reply, "%s%s%c", traversal->prefix, name, '\0');
    herr_t status = 0;
    if (is_external && traversal->link_depth < MAX_LINK_DEPTH &&
        hdf5.H5Iget_type(id) == H5I_GROUP) {
        char prefix[PATH_MAX];
        snprintf(prefix, sizeof prefix, "%s%s/", traversal->prefix, name);
        Traversal inner = {traversal->reply, traversal->is_matlab, prefix,
                           traversal->link_depth + 1};
        status = hdf5.H5Lvisit(id, H5_INDEX_NAME, H5_ITER_INC, list_link, &inner);
    }
    hdf5_close(id);
    return status;
}

static bool serve_list(const void *request, FILE *reply, Error *err) {
    Traversal traversal = {reply, *(const bool *)request, "", 0};
    return hdf5.H5Lvisit(open_file, H5_INDEX_NAME, H5_ITER_INC, list_link, &traversal) >= 0 ||
           fail(err, "is truncated or damaged: HDF5 cannot list what it holds");
}

bool hdf5_visit(RemoteFile *file, bool is_matlab, Hdf5Visitor *visit, void *state, Error *err) {
    WorkerReply reply = {};
    bool ok = remote_call(file, serve_list, &is_matlab, sizeof is_matlab, &reply, err);
    for (size_t offset = 0; ok && offset < reply.size;) {
        Hdf5Object object;
        memcpy(&object, reply.bytes + offset, sizeof object);
        const char *path = reply.bytes + offset + sizeof object;
        offset += sizeof object + strlen(path) + 1;
        ok = visit(state, path, &object, err);
    }
    free(reply.bytes);
    return ok;
}

static void add_numeric_attribute(hid_t object, const char *name, json_t *attributes) {
    if (!hdf5_has_attribute(object, ".", name))
        return;
    const hid_t attribute = hdf5.H5Aopen(object, name, H5P_DEFAULT);
    const hid_t type = hdf5.H5Aget_type(attribute);
    const hid_t space = hdf5.H5Aget_space(attribute);
    const int64_t count = hdf5.H5Sget_simple_extent_npoints(space);
    double values[MAX_ATTRIBUTE_VALUES];
    if (hdf5.H5Tget_class(type) == H5T_STRING) {
        char text[256];
        hdf5_read_text_attribute(object, name, text, sizeof text);
        attributes_set_text(attributes, name, text);
    } else if (count >= 1 && count <= MAX_ATTRIBUTE_VALUES &&
               hdf5.H5Aread(attribute, *hdf5.native_double, values) >= 0) {
        DType dtype = DTYPE_I64;
        if (hdf5.H5Tget_class(type) == H5T_FLOAT)
            dtype = hdf5.H5Tget_size(type) > sizeof(float) ? DTYPE_F64 : DTYPE_F32;
        attributes_set_numbers(attributes, name, dtype, values, count);
    }
    hdf5_close(space);
    hdf5_close(type);
    hdf5_close(attribute);
}

static json_t *read_attributes(hid_t object) {
    static const char *const numeric_names[] = {"scale_factor",  "add_offset",   "_FillValue",
                                                "missing_value", "valid_range",  "valid_min",
                                                "valid_max",     "MATLAB_sparse"};
    static const char *const text_names[] = {"unit", "units", "_Unsigned"};
    json_t *attributes = json_object();
    for (int i = 0; i < COUNT_OF(numeric_names); i++)
        add_numeric_attribute(object, numeric_names[i], attributes);
    for (int i = 0; i < COUNT_OF(text_names); i++) {
        char text[MAX_UNIT];
        hdf5_read_text_attribute(object, text_names[i], text, sizeof text);
        if (*text)
            json_object_set_new(attributes, text_names[i], json_string(text));
    }
    return attributes;
}

// Fails if `path`, or a group above it, is an external link that cannot be followed.
static bool check_links(const char *path, Error *err) {
    char link[PATH_MAX];
    snprintf(link, sizeof link, "%s", path);
    for (char *end = link + strlen(link); end; end = strrchr(link, '/')) {
        *end = '\0';
        const hid_t object = hdf5.H5Oopen(open_file, link, H5P_DEFAULT);
        hdf5_close(object);
        if (object >= 0)
            return true;
        char value[2 * PATH_MAX] = "";
        const char *file_name = nullptr;
        const char *target = nullptr;
        if (hdf5.H5Lget_val(open_file, link, value, sizeof value - 2, H5P_DEFAULT) < 0 ||
            hdf5.H5Lunpack_elink_val(value, sizeof value, nullptr, &file_name, &target) < 0)
            continue;
        if (open_request.is_copy)
            return hdf5_fail_piped_reference(file_name, err);
        return fail(err, "'%s' is a link to '%s' in '%s', which is missing or damaged", link,
                    target, file_name);
    }
    return true;
}

static bool serve_select(const void *request, FILE *reply, Error *err) {
    const char *path = request;
    hdf5_close(selected_object);
    selected_object = hdf5.H5Oopen(open_file, path, H5P_DEFAULT);
    if (selected_object < 0 && !check_links(path, err))
        return false;
    Hdf5Selection selection = {.variable.handle = selected_object};
    if (selected_object >= 0)
        selection.object = describe_object(selected_object, false);
    if (selection.object.is_numeric) {
        if (!hdf5_check_sources(selected_object, &open_request, err))
            return false;
        selection.variable.dtype = hdf5_get_dtype(&selection.object.numeric_info);
        selection.variable.raw = hdf5_find_raw_storage(selected_object, open_request.path);
        const hid_t storage = hdf5.H5Dget_create_plist(selected_object);
        Shape *chunk = &selection.variable.chunk;
        const int ndim = hdf5.H5Pget_chunk(storage, MAX_DIMS, (hsize_t *)chunk->size);
        chunk->ndim = ndim == selection.object.numeric_info.shape.ndim ? ndim : 0;
        hdf5_close(storage);
    }
    fwrite(&selection, sizeof selection, 1, reply);
    return remote_write_json(read_attributes(selected_object), reply, err);
}

bool hdf5_select(RemoteFile *file, const char *path, Hdf5Selection *selection, Error *err) {
    *selection = (Hdf5Selection){};
    const size_t size = strlen(path) + 1;
    if (size > PATH_MAX)
        return fail(err, "the path of its dataset exceeds %d bytes", PATH_MAX - 1);
    WorkerReply reply = {};
    if (!remote_call(file, serve_select, path, size, &reply, err))
        return false;
    memcpy(selection, reply.bytes, sizeof *selection);
    selection->attributes = remote_parse_json(&reply, sizeof *selection, err);
    free(reply.bytes);
    return selection->attributes != nullptr;
}
