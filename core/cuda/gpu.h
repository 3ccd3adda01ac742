// The GPUs of this machine, for code that sees no CUDA header.
#pragma once

#include <stdint.h>

#include "core/base/error.h"
#include "core/base/state.h"

typedef struct {
    char name[256];
    int major, minor; // compute capability
    int multiprocessor_count;
    int64_t memory_bytes;
} GpuInfo;

// Returns the CUDA version of this build, such as "13.0"; nullptr in a build without CUDA.
const char *gpu_get_build_version(void);

// Returns the number of GPUs. If it is 0, `error_reason` says whether the build, the driver or the
// hardware is missing.
int gpu_get_device_count(Error *error_reason);
bool gpu_get_info(int index, GpuInfo *info, Error *err);

// Gets the peak memory bandwidth, and the peak arithmetic rate indexed by Precision.
void gpu_get_peak_rates(int index, double *bytes_per_second, double flops[2]);

// Returns false if there is no driver or no device, and true even if they do not work.
bool gpu_is_installed(void);

typedef enum { GPU_STATUS_OK, GPU_STATUS_OUT_OF_MEMORY, GPU_STATUS_FAILED } GpuStatus;

// Returns the most severe status that this thread has recorded, and resets it.
GpuStatus gpu_consume_status(void);
void gpu_record_status(GpuStatus status);

// Makes GPU `index` current on this thread until it leaves the call. Fails if the GPU cannot run
// gsig's kernels. The first call takes tenths of a second, so it can overlap the reading of the
// input on another thread.
bool gpu_open(int index, Error *err);

// Whether this thread's workspace has used GPU `index` before, so that gpu_open is immediate.
bool gpu_is_started(int index);

// Returns this thread's state of `kind` for its GPU, or nullptr on failure. The scope is
// SCOPE_WORKSPACE. The state is released, with that GPU current, when the Runtime's cache is
// cleared or the workspace changes to another GPU.
[[nodiscard]] void *gpu_get_state(const StateKind *kind, Error *err);

// Returns the index of the GPU that this thread has opened in its call, or -1. Leaving the call
// waits for that GPU's default stream.
int gpu_get_open_index(void);
// Waits for that stream now, to report a kernel's failure. It succeeds if no GPU is open.
[[nodiscard]] bool gpu_synchronize(Error *err);
