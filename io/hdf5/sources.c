// The other files that hold a dataset's values. HDF5 substitutes zeros for a missing source of a
// virtual dataset, and for whatever a short file of external storage lacks.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "io/hdf5/library.h"

enum { MAX_VIRTUAL_DEPTH = 8 };

typedef struct {
    bool is_copy; // the file is a spooled pipe, so relative names cannot be resolved
    int depth;
    char directory[PATH_MAX];
} SourceContext;

// In the worker: a set of the absolute paths that were checked since hdf5_serve_linked_files.
static json_t *linked_paths;

static bool check_dataset(hid_t dataset, bool is_copy, int depth, Error *err);

// An unresolvable `path` is recorded unchanged, so that --resume does not reuse the output.
static void add_linked_path(const char *path) {
    char resolved[PATH_MAX];
    if (!linked_paths)
        linked_paths = json_object();
    json_object_set_new_nocheck(linked_paths, realpath(path, resolved) ? resolved : path,
                                json_true());
}

bool hdf5_serve_linked_files(const void *, FILE *reply, Error *) {
    for (void *entry = json_object_iter(linked_paths); entry;
         entry = json_object_iter_next(linked_paths, entry))
        fprintf(reply, "%s%c", json_object_iter_key(entry), '\0');
    json_object_clear(linked_paths);
    return true;
}

bool hdf5_fail_piped_reference(const char *name, Error *err) {
    return fail(err,
                "keeps its values in '%s', which cannot be located from a pipe; give the "
                "file's path",
                name);
}

// Returns the size of a regular file, or -1. Sets `path` to where it was looked for.
static int64_t find_file(const char *directory, const char *name, char path[PATH_MAX]) {
    const int length = *name == '/' ? snprintf(path, PATH_MAX, "%s", name)
                                    : snprintf(path, PATH_MAX, "%s/%s", directory, name);
    struct stat status;
    if (length >= PATH_MAX || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return status.st_size;
}

// Follows the library's order: an absolute name, HDF5_VDS_PREFIX, the directory of the virtual
// dataset's file, and the working directory. The library reads that variable itself, so a setting
// cannot replace it here.
static bool find_virtual_source(const SourceContext *context, const char *name,
                                char path[PATH_MAX]) {
    if (*name == '/') {
        if (find_file("", name, path) >= 0)
            return true;
        name = strrchr(name, '/') + 1;
    }
    for (const char *prefixes = getenv("HDF5_VDS_PREFIX"); prefixes && *prefixes;) {
        char prefix[PATH_MAX];
        const size_t length = strcspn(prefixes, ":");
        snprintf(prefix, sizeof prefix, "%.*s", (int)length, prefixes);
        if (find_file(prefix, name, path) >= 0)
            return true;
        prefixes += length + (prefixes[length] == ':');
    }
    if (context->is_copy)
        return false;
    return find_file(context->directory, name, path) >= 0 || find_file(".", name, path) >= 0;
}

// Replaces %% by %. Returns false for a pattern with %b, whose matches define the extent.
static bool unescape_name(char *name) {
    char *out = name;
    for (const char *in = name; *in; in++) {
        if (in[0] == '%' && in[1] == 'b')
            return false;
        in += in[0] == '%' && in[1] == '%';
        *out++ = *in;
    }
    *out = '\0';
    return true;
}

static bool check_mapping(const SourceContext *context, hid_t dataset, hid_t storage, size_t index,
                          Error *err) {
    char file_name[PATH_MAX] = "";
    char dataset_name[PATH_MAX] = "";
    hdf5.H5Pget_virtual_filename(storage, index, file_name, sizeof file_name - 1);
    hdf5.H5Pget_virtual_dsetname(storage, index, dataset_name, sizeof dataset_name - 1);
    if (!unescape_name(file_name) || !unescape_name(dataset_name)) {
        add_linked_path(""); // further files may come to match the pattern
        return true;
    }
    const bool is_same_file = strcmp(file_name, ".") == 0;
    char path[PATH_MAX];
    if (!is_same_file && !find_virtual_source(context, file_name, path)) {
        if (context->is_copy)
            return hdf5_fail_piped_reference(file_name, err);
        return fail(err, "its virtual dataset needs '%s', which is missing; put it in %s",
                    file_name, context->directory);
    }
    if (!is_same_file)
        add_linked_path(path);
    const hid_t file = is_same_file ? hdf5.H5Iget_file_id(dataset) : hdf5_open_file(path);
    const hid_t source = hdf5.H5Oopen(file, dataset_name, H5P_DEFAULT);
    bool ok = false;
    if (source >= 0)
        ok = check_dataset(source, is_same_file && context->is_copy, context->depth + 1, err);
    else
        error_set(err, ERROR_FAILURE,
                  "its virtual dataset needs '%s' in '%s', which is missing or damaged",
                  dataset_name, file_name);
    hdf5_close(source);
    hdf5_close(file);
    return ok;
}

static bool check_virtual_sources(const SourceContext *context, hid_t dataset, hid_t storage,
                                  Error *err) {
    if (context->depth == MAX_VIRTUAL_DEPTH)
        return fail(err, "its virtual datasets refer to each other more than %d levels deep",
                    MAX_VIRTUAL_DEPTH);
    size_t count = 0;
    hdf5.H5Pget_virtual_count(storage, &count);
    for (size_t index = 0; index < count; index++) {
        worker_report_progress(0);
        if (!check_mapping(context, dataset, storage, index, err))
            return false;
    }
    return true;
}

static int64_t get_dataset_bytes(hid_t dataset) {
    const hid_t type = hdf5.H5Dget_type(dataset);
    const hid_t space = hdf5.H5Dget_space(dataset);
    const int64_t bytes =
        multiply_sizes(hdf5.H5Sget_simple_extent_npoints(space), (int64_t)hdf5.H5Tget_size(type));
    hdf5_close(space);
    hdf5_close(type);
    return bytes;
}

// The library resolves these names against the working directory, so the worker moves to the
// dataset's directory if the first file is there.
static bool check_external_storage(const SourceContext *context, hid_t dataset, hid_t storage,
                                   Error *err) {
    const int count = hdf5.H5Pget_external_count(storage);
    int64_t remaining_bytes = count > 0 ? get_dataset_bytes(dataset) : 0;
    for (int index = 0; index < count && remaining_bytes > 0; index++) {
        char name[PATH_MAX] = "";
        char path[PATH_MAX];
        off_t offset = 0;
        hsize_t size = 0;
        hdf5.H5Pget_external(storage, index, sizeof name - 1, name, &offset, &size);
        if (context->is_copy && *name != '/')
            return hdf5_fail_piped_reference(name, err);
        if (index == 0 && find_file(context->directory, name, path) >= 0)
            hdf5_enter_directory(context->directory);
        const int64_t file_size = find_file(".", name, path);
        if (file_size < 0)
            return fail(err, "keeps its values in '%s', which is missing; put it in %s", name,
                        context->directory);
        const int64_t bytes = size < (hsize_t)remaining_bytes ? (int64_t)size : remaining_bytes;
        if (offset < 0 || file_size - offset < bytes)
            return fail(err,
                        "keeps %" PRId64 " bytes at offset %" PRId64 " of '%s', which is "
                        "truncated: it has %" PRId64,
                        bytes, (int64_t)offset, name, file_size);
        add_linked_path(path);
        remaining_bytes -= bytes;
    }
    return true;
}

static bool check_dataset(hid_t dataset, bool is_copy, int depth, Error *err) {
    SourceContext context = {.is_copy = is_copy, .depth = depth};
    hdf5.H5Fget_name(dataset, context.directory, sizeof context.directory - 1);
    char *slash = strrchr(context.directory, '/');
    if (slash)
        *slash = '\0';
    else
        strcpy(context.directory, ".");
    const hid_t storage = hdf5.H5Dget_create_plist(dataset);
    const bool ok = hdf5.H5Pget_layout(storage) == H5D_VIRTUAL
                        ? check_virtual_sources(&context, dataset, storage, err)
                        : check_external_storage(&context, dataset, storage, err);
    hdf5_close(storage);
    return ok;
}

bool hdf5_check_sources(hid_t dataset, const OpenRequest *opened, Error *err) {
    char path[PATH_MAX] = "";
    hdf5.H5Fget_name(dataset, path, sizeof path - 1);
    // An external link from a copy can only have matched a file of the same name elsewhere.
    if (opened->is_copy && strcmp(path, opened->path) != 0)
        return hdf5_fail_piped_reference(basename(path), err);
    if (strcmp(path, opened->path) != 0)
        add_linked_path(path);
    return check_dataset(dataset, opened->is_copy, 0, err);
}
