// The entry points of NetCDF, for code that does not include the library's header.
#pragma once

#include "io/format.h"

bool netcdf_read(Input *input, const ReadOptions *options, Dataset *dataset, Error *err);
bool netcdf_write(Output *output, const WriteOptions *options, Dataset *dataset, Error *err);

// If the dataset was read from a NetCDF file, copies its auxiliary coordinates into Source.header.
[[nodiscard]] bool netcdf_embed_auxiliary_coordinates(Dataset *dataset, Error *err);
