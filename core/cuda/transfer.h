// Copies between pageable memory and the GPU. They use a separate stream, to overlap with kernels.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

enum { GPU_EVENT_COUNT = 3, GPU_READ_EVENT = GPU_EVENT_COUNT - 1 };

// Records event number `event` after all the kernels launched so far.
bool gpu_record_event(int event, Error *err);

// Both return when the copy is complete. gpu_copy_to_host first waits for `event`.
bool gpu_copy_to_device(void *destination, const void *source, int64_t bytes, Error *err);
bool gpu_copy_to_host(void *destination, const void *source, int64_t bytes, int event, Error *err);

// Like those, but ordered after all the kernels launched so far.
bool gpu_write(void *destination, const void *source, int64_t bytes, Error *err);
bool gpu_read(void *destination, const void *source, int64_t bytes, Error *err);

// Returns pinned memory for a download, valid until this thread's next request. Returns nullptr if
// the caller should use pageable memory.
void *gpu_get_pinned_download_buffer(int64_t bytes);

typedef struct {
    int64_t upload_bytes, download_bytes;
} GpuTraffic;

// Returns the array bytes that this thread has transferred, and resets the counters.
GpuTraffic gpu_consume_traffic(void);

// Returns the bytes that can still be allocated on the GPU, within --max-memory.
int64_t gpu_get_available_bytes(void);
