#include "core/data/array/buffer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/cuda/allocation.h"

struct Buffer {
    atomic_int reference_count;
    Device device;
    bool is_foreign;
    void *address;
    void (*release)(void *owner);
    void *owner;
};

Buffer *buffer_wrap(Device device, const void *address, void (*release)(void *owner), void *owner,
                    Error *err) {
    Buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) {
        error_set(err, ERROR_FAILURE, "not enough memory");
        return nullptr;
    }
    *buffer = (Buffer){1, device, true, (void *)address, release, owner};
    return buffer;
}

static void *allocate_on_host(int64_t bytes, void **owner, Error *err) {
    *owner = memory_alloc(bytes, 1, err);
    return *owner;
}

Buffer *buffer_alloc(Device device, int64_t count, int64_t size, Error *err) {
    Buffer *buffer =
        buffer_wrap(device, nullptr, FOR_DEVICE(device, memory_free, gpu_free), nullptr, err);
    if (!buffer)
        return nullptr;
    buffer->is_foreign = false;
    buffer->address = FOR_DEVICE(device, allocate_on_host,
                                 gpu_allocate)(multiply_sizes(count, size), &buffer->owner, err);
    if (buffer->address)
        return buffer;
    free(buffer);
    return nullptr;
}

Buffer *buffer_ref(Buffer *buffer) {
    if (buffer)
        buffer->reference_count++;
    return buffer;
}

void buffer_unref(Buffer *buffer) {
    if (!buffer || atomic_fetch_sub(&buffer->reference_count, 1) > 1)
        return;
    if (buffer->release)
        buffer->release(buffer->owner);
    free(buffer);
}

void *buffer_get_address(const Buffer *buffer) {
    return buffer->address;
}

Device buffer_get_device(const Buffer *buffer) {
    return buffer->device;
}

bool buffer_is_writable(const Buffer *buffer) {
    return !buffer->is_foreign && buffer->reference_count == 1;
}
