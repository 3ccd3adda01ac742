// Stubs of the GPU functions, for a build without nvcc.
#include "core/cuda/gpu.h"
#include "core/cuda/transfer.h"

#ifndef GSIG_CUDA

#include <stddef.h>

static bool fail_without_cuda(Error *err) {
    return fail(err, "this gsig was built without CUDA");
}

const char *gpu_get_build_version(void) {
    return nullptr;
}

int gpu_get_device_count(Error *error_reason) {
    fail_without_cuda(error_reason);
    return 0;
}

bool gpu_is_installed(void) {
    return false;
}

GpuStatus gpu_consume_status(void) {
    return GPU_STATUS_OK;
}

bool gpu_get_info(int index, GpuInfo *info, Error *err) {
    (void)index, (void)info;
    return fail_without_cuda(err);
}

void gpu_get_peak_rates(int index, double *bytes_per_second, double flops[2]) {
    (void)index;
    *bytes_per_second = flops[0] = flops[1] = 0;
}

bool gpu_open(int index, Error *err) {
    (void)index;
    return fail_without_cuda(err);
}

bool gpu_is_started(int) {
    return false;
}

int gpu_get_open_index(void) {
    return -1;
}

bool gpu_synchronize(Error *) {
    return true;
}

void *gpu_get_state(const StateKind *, Error *err) {
    fail_without_cuda(err);
    return nullptr;
}

bool gpu_record_event(int event, Error *err) {
    (void)event;
    return fail_without_cuda(err);
}

bool gpu_copy_to_device(void *destination, const void *source, int64_t bytes, Error *err) {
    (void)destination, (void)source, (void)bytes;
    return fail_without_cuda(err);
}

bool gpu_copy_to_host(void *destination, const void *source, int64_t bytes, int event, Error *err) {
    (void)destination, (void)source, (void)bytes, (void)event;
    return fail_without_cuda(err);
}

void *gpu_get_pinned_download_buffer(int64_t bytes) {
    (void)bytes;
    return nullptr;
}

GpuTraffic gpu_consume_traffic(void) {
    return (GpuTraffic){};
}

#endif
