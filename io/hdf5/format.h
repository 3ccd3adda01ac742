// The entry points of HDF5, for code that does not include the library's header.
#pragma once

#include "io/format.h"

// Returns whether `input` has the HDF5 signature at offset 0 or after a short user block.
bool hdf5_has_signature(const Input *input);

// Returns whether `input`, which has the HDF5 signature, has the attributes of NetCDF-4.
bool hdf5_is_netcdf(const Input *input);

// A build that omits libhdf5 lacks these three functions.
[[nodiscard]] bool hdf5_load(Error *err);

// A recursive lock that serializes the main process's calls into HDF5 and NetCDF.
void hdf5_lock(void);
void hdf5_unlock(void);

bool hdf5_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
