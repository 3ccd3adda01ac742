// Selects the CPU or a GPU, once for each run.
#pragma once

#include <pthread.h>

#include "core/base/thread.h"
#include "core/context.h"
#include "pipeline/options/option.h"

typedef enum { REQUEST_NONE, REQUEST_AUTO, REQUEST_CPU, REQUEST_CUDA } RequestKind;

typedef struct {
    RequestKind kind;
    int index;      // The index of the GPU.
    bool has_index; // Whether the user specified `index`.
} DeviceRequest;

OptionParser parse_device; // DeviceRequest
extern const char *const device_request_names[];

typedef struct {
    DeviceRequest request;
    bool is_selected;
    Device device;  // The CPU until `is_selected` is set.
    int local_rank; // The process's rank on its node, which selects among the GPUs; or -1.
    int concurrent_job_count;
    // The GPU that `auto` selected has failed, and later jobs use the CPU.
    _Atomic bool has_gpu_failed;
    bool was_started_early;
    bool is_starting; // `startup_thread` has not been joined yet.
    Thread startup_thread;
} DeviceChoice;

// Initializes `choice`, and starts an explicitly requested GPU in the background. Pair it with
// device_end.
void device_begin(DeviceChoice *choice, DeviceRequest request, int local_rank);
// Selects an explicitly requested device, and fails if it is unavailable. Does nothing for `auto`.
bool device_wait_for_requested(DeviceChoice *choice, Error *err);
// For `auto`, starts the GPU in the background if one job of `cost` would amortize its
// initialization.
void device_initialize_early(DeviceChoice *choice, Cost cost);
// Returns whether a GPU is present and still initializing.
bool device_is_starting(DeviceChoice *choice);
// For `auto`, selects the GPU if `job_count` jobs of `cost` amortize its initialization. Otherwise
// selects the CPU, if `is_final` indicates that no later stage has a cost.
void device_select_by_cost(DeviceChoice *choice, Cost cost, double job_count, Precision precision,
                           bool is_final);
// Selects the CPU unless a device is already selected. -v logs `reason`.
void device_select_default(DeviceChoice *choice, const char *reason);
// Returns whether `auto` selected a GPU, so that a failed job may be retried on the CPU.
bool device_can_fall_back_to_cpu(const DeviceChoice *choice);

void device_end(DeviceChoice *choice);
