// An array whose elements a worker process reads from an HDF5 or NetCDF file.
#pragma once

#include "io/hdf5/packing.h"
#include "io/hdf5/remote.h"

// Sets the dtype and elements of `array`, whose shape must be set. A small array is read
// immediately, and a large one lazily. `variable->dtype` is the stored type.
[[nodiscard]] bool remote_attach_array(RemoteFile *file, const Input *input,
                                       const RemoteVariable *variable, const Packing *packing,
                                       Array *array, Error *err);
