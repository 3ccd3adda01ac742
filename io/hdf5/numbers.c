// Type inspection, storage layout and reading of numeric HDF5 datasets.
#include <string.h>

#include "core/base/memory.h"
#include "io/hdf5/library.h"

// Returns the member names of a complex compound type (h5py's or MATLAB's), or nullptr for any
// other type.
static const char *const *get_component_names(hid_t type) {
    static const char *const names[][2] = {{"r", "i"}, {"real", "imag"}};
    for (int i = 0;
         i < 2 && hdf5.H5Tget_class(type) == H5T_COMPOUND && hdf5.H5Tget_nmembers(type) == 2; i++)
        if (hdf5.H5Tget_member_index(type, names[i][0]) >= 0 &&
            hdf5.H5Tget_member_index(type, names[i][1]) >= 0)
            return names[i];
    return nullptr;
}

// h5py's booleans are an enumeration.
static DType get_real_dtype(hid_t type) {
    const H5T_class_t class = hdf5.H5Tget_class(type);
    const int64_t bits = 8 * (int64_t)hdf5.H5Tget_size(type);
    if (class == H5T_FLOAT)
        return bits <= 32 ? DTYPE_F32 : DTYPE_F64;
    if (class != H5T_INTEGER && class != H5T_ENUM)
        return DTYPE_COUNT;
    // An odd precision may have a narrower native type.
    const hid_t native = hdf5.H5Tget_native_type(type, H5T_DIR_ASCEND);
    const DType dtype = dtype_from_kind(hdf5.H5Tget_sign(native) == H5T_SGN_NONE ? 'u' : 'i',
                                        8 * (int64_t)hdf5.H5Tget_size(native));
    hdf5_close(native);
    return dtype;
}

bool hdf5_inspect_dataset(hid_t object, Hdf5NumericInfo *numeric_info) {
    if (hdf5.H5Iget_type(object) != H5I_DATASET)
        return false;
    const hid_t type = hdf5.H5Dget_type(object), space = hdf5.H5Dget_space(object);
    const hid_t component = get_component_names(type) ? hdf5.H5Tget_member_type(type, 0) : -1;
    *numeric_info =
        (Hdf5NumericInfo){.shape.ndim = hdf5.H5Sget_simple_extent_ndims(space),
                          .component_dtype = get_real_dtype(component >= 0 ? component : type),
                          .is_complex = component >= 0};
    const bool ok =
        numeric_info->component_dtype != DTYPE_COUNT && numeric_info->shape.ndim >= 0 &&
        numeric_info->shape.ndim <= MAX_DIMS &&
        (numeric_info->shape.ndim > 0 || hdf5.H5Sget_simple_extent_npoints(space) == 1) &&
        hdf5.H5Sget_simple_extent_dims(space, (hsize_t *)numeric_info->shape.size, nullptr) >= 0;
    hdf5_close(component), hdf5_close(space), hdf5_close(type);
    return ok;
}

DType hdf5_get_dtype(const Hdf5NumericInfo *numeric_info) {
    return numeric_info->is_complex
               ? precision_get_complex_dtype(dtype_get_precision(numeric_info->component_dtype))
               : numeric_info->component_dtype;
}

// The caller closes the result with hdf5_close.
static hid_t create_memory_type(hid_t dataset, DType dtype) {
    const hid_t stored = hdf5.H5Dget_type(dataset),
                real = dtype_get_precision(dtype) == PRECISION_SINGLE ? *hdf5.native_float
                                                                      : *hdf5.native_double;
    const char *const *names = get_component_names(stored);
    const hid_t type =
        names ? hdf5.H5Tcreate(H5T_COMPOUND, dtype_get_size(dtype))
              : hdf5.H5Tget_native_type(dtype_is_integer(dtype) ? stored : real, H5T_DIR_ASCEND);
    for (int component = 0; names && component < 2; component++)
        hdf5.H5Tinsert(type, names[component], (size_t)component * dtype_get_size(dtype) / 2, real);
    hdf5_close(stored);
    return type;
}

static bool has_native_type(hid_t dataset, DType dtype) {
    const hid_t stored_type = hdf5.H5Dget_type(dataset);
    const hid_t native_type = create_memory_type(dataset, dtype);
    const bool is_native = hdf5.H5Tequal(stored_type, native_type) > 0;
    hdf5_close(native_type);
    hdf5_close(stored_type);
    return is_native;
}

static bool is_in_file(hid_t dataset, const char *path) {
    char dataset_path[PATH_MAX] = "";
    hdf5.H5Fget_name(dataset, dataset_path, sizeof dataset_path - 1);
    return strcmp(dataset_path, path) == 0;
}

// Returns 0 unless the values are allocated in the file `path`.
static int64_t find_contiguous_offset(hid_t dataset, hid_t storage, int64_t bytes,
                                      const char *path) {
    if (!is_in_file(dataset, path) || hdf5.H5Pget_external_count(storage) != 0)
        return 0;
    const haddr_t offset = hdf5.H5Dget_offset(dataset);
    if (bytes <= 0 || hdf5.H5Dget_storage_size(dataset) != (hsize_t)bytes ||
        offset > (haddr_t)(INT64_MAX - bytes))
        return 0;
    return (int64_t)offset;
}

// Returns whether every chunk has the same pipeline, of at most a shuffle and then deflate.
static bool parse_filters(hid_t storage, RawStorage *raw) {
    unsigned options = 0;
    if (hdf5.H5Pget_chunk_opts(storage, &options) < 0 || options != 0)
        return false;
    for (int index = 0; index < hdf5.H5Pget_nfilters(storage); index++) {
        unsigned parameter = 0;
        const H5Z_filter_t id = hdf5.H5Pget_filter2(storage, index, nullptr, &(size_t){1},
                                                    &parameter, 0, nullptr, nullptr);
        if (id == H5Z_FILTER_SHUFFLE && index == 0 &&
            parameter == (unsigned)dtype_get_size(raw->dtype))
            raw->is_shuffled = true;
        else if (id == H5Z_FILTER_DEFLATE && !raw->is_deflated)
            raw->is_deflated = true;
        else
            return false;
    }
    return true;
}

// Each address lookup scans the entire chunk index, so it is faster only for a few large chunks.
// HDF5 versions differ on whether an address includes the user block.
static bool can_use_chunk_addresses(hid_t dataset, hid_t storage, const RawStorage *raw) {
    enum { BYTES_COPIED_PER_INDEX_ENTRY = 256 }; // bytes copied in the time that one entry takes
    Shape chunk = {.ndim = raw->shape.ndim};
    if (hdf5.H5Pget_nfilters(storage) != 0 ||
        hdf5.H5Pget_chunk(storage, MAX_DIMS, (hsize_t *)chunk.size) != chunk.ndim ||
        shape_get_element_count(&chunk) <= 0)
        return false;
    Shape grid = chunk;
    for (int axis = 0; axis < grid.ndim; axis++)
        grid.size[axis] = (raw->shape.size[axis] - 1) / chunk.size[axis] + 1;
    const hid_t file = hdf5.H5Iget_file_id(dataset);
    const hid_t creation = hdf5.H5Fget_create_plist(file);
    hsize_t user_block_bytes = 1;
    hdf5.H5Pget_userblock(creation, &user_block_bytes);
    hdf5_close(creation);
    hdf5_close(file);
    const int64_t chunk_bytes =
        multiply_sizes(shape_get_element_count(&chunk), dtype_get_size(raw->dtype));
    return user_block_bytes == 0 && shape_get_element_count(&grid) > 0 &&
           shape_get_element_count(&grid) <= chunk_bytes / BYTES_COPIED_PER_INDEX_ENTRY;
}

RawStorage hdf5_find_raw_storage(hid_t dataset, const char *path) {
    Hdf5NumericInfo numeric_info;
    if (!hdf5_inspect_dataset(dataset, &numeric_info) || numeric_info.is_complex ||
        !has_native_type(dataset, numeric_info.component_dtype))
        return (RawStorage){};
    RawStorage raw = {.dtype = numeric_info.component_dtype, .shape = numeric_info.shape};
    const int64_t bytes =
        multiply_sizes(shape_get_element_count(&raw.shape), dtype_get_size(raw.dtype));
    const hid_t storage = hdf5.H5Dget_create_plist(dataset);
    const H5D_layout_t layout = hdf5.H5Pget_layout(storage);
    if (layout == H5D_CONTIGUOUS)
        raw.offset = find_contiguous_offset(dataset, storage, bytes, path);
    else if (layout == H5D_CHUNKED && parse_filters(storage, &raw))
        raw.chunked_dataset = dataset;
    if (raw.chunked_dataset != 0 && is_in_file(dataset, path))
        raw.has_chunk_addresses = can_use_chunk_addresses(dataset, storage, &raw);
    hdf5_close(storage);
    return raw;
}

bool hdf5_check_filters(hid_t dataset, Error *err) {
    const hid_t storage = hdf5.H5Dget_create_plist(dataset);
    bool ok = true;
    for (int index = 0; ok && index < hdf5.H5Pget_nfilters(storage); index++) {
        char name[64] = "";
        const H5Z_filter_t id = hdf5.H5Pget_filter2(storage, index, nullptr, nullptr, nullptr,
                                                    sizeof name, name, nullptr);
        name[strcspn(name, ";:")] = '\0'; // a URL often follows
        if (hdf5.H5Zfilter_avail(id) <= 0)
            ok = fail(err,
                      "is compressed by HDF5 filter %d (%s), which is not installed; install the "
                      "package hdf5plugin, and set HDF5_PLUGIN_PATH to its plugins directory",
                      id, *name ? name : "unnamed");
    }
    hdf5_close(storage);
    return ok;
}

bool hdf5_read_box(int64_t dataset, DType dtype, const Box *box, void *out, Error *err) {
    const hsize_t *counts = (const hsize_t *)box->shape.size;
    const hid_t type = create_memory_type(dataset, dtype);
    const hid_t file_space = hdf5.H5Dget_space(dataset);
    const hid_t memory_space = hdf5.H5Screate_simple(box->shape.ndim, counts, nullptr);
    herr_t status = 0;
    if (box->shape.ndim > 0)
        status = hdf5.H5Sselect_hyperslab(file_space, H5S_SELECT_SET, (const hsize_t *)box->first,
                                          nullptr, counts, nullptr);
    if (status >= 0)
        status = hdf5.H5Dread(dataset, type, memory_space, file_space, H5P_DEFAULT, out);
    hdf5_close(memory_space);
    hdf5_close(file_space);
    hdf5_close(type);
    if (status >= 0)
        return true;
    if (!hdf5_check_filters(dataset, err))
        return false;
    return fail(err, "is damaged: HDF5 cannot read its values");
}
