// Scratch memory on a device, and copies between the host and a device.
#pragma once

#include "core/context.h"
#include "core/data/array/array.h"

// Returns the bytes that can still be allocated on `device`.
int64_t device_get_available_bytes(Device device);

// Like array_move_to_device, but does not modify `array`, which must be materialized. `copy`
// receives any converted elements, and the caller frees it even after a failure.
const void *array_copy_to_device(const Array *array, DType dtype, Device device, Array *copy,
                                 Error *err);

// Scratch memory on one device. It grows to the largest requested size, and growing discards its
// contents. A zero-initialised Scratch is empty.
typedef struct {
    Buffer *buffer;
    void *data;
    int64_t capacity;
} Scratch;

// Returns at least `bytes` bytes on `device`, or nullptr on failure.
void *scratch_reserve(Scratch *scratch, Device device, int64_t bytes, Error *err);
void scratch_free(Scratch *scratch);

// Copy from the host to `device` and from `device` to the host, after all work queued on it.
bool device_write(Device device, void *destination, const void *source, int64_t bytes, Error *err);
bool device_read(Device device, void *destination, const void *source, int64_t bytes, Error *err);

// Return a read-only address of the `bytes` at `source`, on `device` (upload) or on the host
// (download): `source` itself for DEVICE_CPU, else a copy in `scratch`. Return nullptr on failure.
const void *device_upload(Device device, const void *source, int64_t bytes, Scratch *scratch,
                          Error *err);
const void *device_download(Device device, const void *source, int64_t bytes, Scratch *scratch,
                            Error *err);
