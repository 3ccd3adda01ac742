#include "io/netcdf/format.h"

#include "io/hdf5/format.h"

static bool has_netcdf_signature(const Input *input) {
    if (hdf5_has_signature(input))
        return hdf5_is_netcdf(input);
    return input_has_magic(input, 0, "CDF\1") || input_has_magic(input, 0, "CDF\2") ||
           input_has_magic(input, 0, "CDF\5");
}

// Format detection has already opened the file with HDF5, which fails if it is truncated or was
// never closed.
static bool netcdf_is_complete(const Input *input, Error *err) {
    (void)err;
    return hdf5_has_signature(input);
}

const Format netcdf_format = {
    .name = "netcdf",
    .extensions = (const char *const[]){"nc", "nc4", "cdf", nullptr},
    .can_list_arrays = true,
    .requires_flat_names = true,
    .probe = has_netcdf_signature,
    .is_complete = netcdf_is_complete,
    .read = netcdf_read,
    .use = USE_ALL,
    .table = TABLE_COLUMNS,
    .write = netcdf_write,
};
