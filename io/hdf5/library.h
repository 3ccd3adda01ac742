// libhdf5, loaded on first use. libnetcdf and matio share it. Files are read only in a worker
// process (io/hdf5/tasks.h); the main process uses the library only to write NetCDF.
#pragma once

#include <hdf5.h>

#include "core/base/library.h"
#include "io/hdf5/format.h"
#include "io/hdf5/number_type.h"
#include "io/hdf5/storage.h"
#include "io/hdf5/worker.h"

// clang-format off
#define HDF5_FUNCTIONS(X) \
    X(H5dont_atexit) X(H5open) X(H5Eset_auto2) X(H5Fopen) X(H5Idec_ref) X(H5Iget_type) \
    X(H5Oopen) X(H5Lvisit) X(H5Aexists_by_name) X(H5Aopen) X(H5Aget_type) X(H5Aget_space) \
    X(H5Aread) X(H5Dget_type) X(H5Dget_space) X(H5Dget_create_plist) X(H5Dread) X(H5Pget_chunk) \
    X(H5Screate_simple) X(H5Sselect_hyperslab) \
    X(H5Sget_simple_extent_ndims) X(H5Sget_simple_extent_dims) X(H5Sget_simple_extent_npoints) \
    X(H5Tcreate) X(H5Tinsert) X(H5Tget_class) X(H5Tget_size) X(H5Tget_sign) \
    X(H5Tget_native_type) X(H5Tget_nmembers) X(H5Tget_member_index) X(H5Tget_member_type) \
    X(H5Tis_variable_str) X(H5free_memory) X(H5Eclear2) X(H5Zregister) X(H5Zfilter_avail) \
    X(H5Pget_nfilters) X(H5Pget_filter2) X(H5Pget_layout) X(H5Pget_virtual_count) \
    X(H5Pget_virtual_filename) X(H5Pget_virtual_dsetname) X(H5Pget_external_count) \
    X(H5Pget_external) X(H5Fget_name) X(H5Iget_file_id) X(H5Lget_val) X(H5Lunpack_elink_val) \
    X(H5Dget_offset) X(H5Dget_storage_size) X(H5Tequal) X(H5Aexists) X(H5Dread_chunk) \
    X(H5Dget_chunk_storage_size) X(H5Pget_chunk_opts) X(H5Dget_chunk_info_by_coord) \
    X(H5Fget_create_plist) X(H5Pget_userblock) X(H5Fget_obj_count)
// clang-format on

typedef struct {
    HDF5_FUNCTIONS(FUNCTION_MEMBER)
    const hid_t *native_float, *native_double;
} Hdf5;

// Valid after hdf5_load succeeds, in a worker or between hdf5_lock and hdf5_unlock.
extern Hdf5 hdf5;

void hdf5_register_lzf(void);

// The remaining functions run in a worker.

// Opens `path` read-only. Returns a negative identifier on failure.
hid_t hdf5_open_file(const char *path);
// Closes an identifier of any kind, and ignores a negative one.
void hdf5_close(hid_t id);

// Changes the working directory until hdf5_restore_directory.
void hdf5_enter_directory(const char *path);
void hdf5_restore_directory(void);

bool hdf5_has_attribute(hid_t parent, const char *path, const char *name);
// Leaves `text` empty unless the attribute is one string.
void hdf5_read_text_attribute(hid_t object, const char *name, char *text, size_t size);

// Returns false unless `object` is a numeric dataset with at most MAX_DIMS axes.
bool hdf5_inspect_dataset(hid_t object, Hdf5NumericInfo *numeric_info);
// Returns a zeroed struct unless `dataset` has a native real type. Offsets refer to the file
// `path`.
RawStorage hdf5_find_raw_storage(hid_t dataset, const char *path);
// The BoxReader for a numeric dataset.
[[nodiscard]] bool hdf5_read_box(int64_t dataset, DType dtype, const Box *box, void *out,
                                 Error *err);
// Fails, naming the filter, if the library lacks one that `dataset` uses.
[[nodiscard]] bool hdf5_check_filters(hid_t dataset, Error *err);

// Fails if another file that holds values of `dataset` is missing or truncated.
[[nodiscard]] bool hdf5_check_sources(hid_t dataset, const OpenRequest *opened, Error *err);
// A task that lists the other files that hdf5_check_sources has visited since its last call.
WorkerTask hdf5_serve_linked_files;
bool hdf5_fail_piped_reference(const char *name, Error *err);
