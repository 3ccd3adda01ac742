#include "core/device_memory.h"

#include <stddef.h>

#include "core/base/memory.h"
#include "core/cuda/transfer.h"

int64_t device_get_available_bytes(Device device) {
    return FOR_DEVICE(device, memory_get_available_bytes, gpu_get_available_bytes)();
}

const void *array_copy_to_device(const Array *array, DType dtype, Device device, Array *copy,
                                 Error *err) {
    *copy = (Array){.dtype = array->dtype, .shape = array->shape, .data = array->data};
    return array_move_to_device(copy, dtype, device, err);
}

void *scratch_reserve(Scratch *scratch, Device device, int64_t bytes, Error *err) {
    const bool is_on_device = scratch->data && buffer_get_device(scratch->buffer) == device;
    if (is_on_device && bytes >= 0 && bytes <= scratch->capacity)
        return scratch->data;
    scratch_free(scratch);
    scratch->buffer = buffer_alloc(device, bytes, 1, err);
    if (scratch->buffer) {
        scratch->data = buffer_get_address(scratch->buffer);
        scratch->capacity = bytes;
    }
    return scratch->data;
}

void scratch_free(Scratch *scratch) {
    buffer_unref(scratch->buffer);
    *scratch = (Scratch){};
}

static bool copy_on_host(void *destination, const void *source, int64_t bytes, Error *err) {
    (void)err;
    memory_copy(destination, source, bytes);
    return true;
}

bool device_write(Device device, void *destination, const void *source, int64_t bytes, Error *err) {
    return FOR_DEVICE(device, copy_on_host, gpu_write)(destination, source, bytes, err);
}

bool device_read(Device device, void *destination, const void *source, int64_t bytes, Error *err) {
    return FOR_DEVICE(device, copy_on_host, gpu_read)(destination, source, bytes, err);
}

const void *device_upload(Device device, const void *source, int64_t bytes, Scratch *scratch,
                          Error *err) {
    if (device == DEVICE_CPU)
        return source;
    void *destination = scratch_reserve(scratch, device, bytes, err);
    return destination && device_write(device, destination, source, bytes, err) ? destination
                                                                                : nullptr;
}

const void *device_download(Device device, const void *source, int64_t bytes, Scratch *scratch,
                            Error *err) {
    if (device == DEVICE_CPU)
        return source;
    void *destination = scratch_reserve(scratch, DEVICE_CPU, bytes, err);
    return destination && device_read(device, destination, source, bytes, err) ? destination
                                                                               : nullptr;
}
