#include "core/cuda/runtime.cuh"

extern "C" {
#include "core/base/memory.h"
#include "core/cuda/allocation.h"
}

void *gpu_allocate(int64_t bytes, void **handle, Error *err) {
    GpuBuffer *buffer = (GpuBuffer *)memory_alloc_zeroed(1, sizeof *buffer, err);
    if (!buffer)
        return nullptr;
    // An empty array needs an address too. A size that overflowed exceeds any GPU's memory.
    if (!gpu_reserve(buffer, bytes < 0 ? INT64_MAX / 2 : max64(bytes, 1), err)) {
        memory_free(buffer);
        return nullptr;
    }
    *handle = buffer;
    return buffer->data;
}

void gpu_free(void *handle) {
    gpu_release((GpuBuffer *)handle);
    memory_free(handle);
}
