#include "core/cuda/runtime.cuh"

#include "core/cuda/state.cuh"

extern "C" {
#include "core/base/runtime.h"
}

struct GpuThreadState {
    GpuStatus worst_status;
    int64_t device_bytes; // in a batch: free plus reserved memory at the first query
};

static GpuThreadState *get_thread_state() {
    static const StateKind kind = {SCOPE_THREAD, sizeof(GpuThreadState), nullptr};
    return (GpuThreadState *)runtime_get_state(&kind);
}

void gpu_record_status(GpuStatus status) {
    GpuThreadState *state = get_thread_state();
    if (status > state->worst_status)
        state->worst_status = status;
    if (status == GPU_STATUS_OUT_OF_MEMORY)
        memory_record_allocation_failure();
}

GpuStatus gpu_consume_status() {
    GpuThreadState *state = get_thread_state();
    const GpuStatus status = state->worst_status;
    state->worst_status = GPU_STATUS_OK;
    return status;
}

bool cuda_check(cudaError_t status, Error *err) {
    if (status == cudaSuccess)
        return true;
    const bool is_out_of_memory = status == cudaErrorMemoryAllocation;
    gpu_record_status(is_out_of_memory ? GPU_STATUS_OUT_OF_MEMORY : GPU_STATUS_FAILED);
    error_set(err, is_out_of_memory ? ERROR_OUT_OF_MEMORY : ERROR_FAILURE, "CUDA failed: %s",
              cudaGetErrorString(status));
    return false;
}

// The device's free memory, plus what this Runtime has reserved.
static int64_t query_device_bytes() {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    cudaMemGetInfo(&free_bytes, &total_bytes);
    const Account *runtime_account = account_get_parent(runtime_get_call()->account);
    return (int64_t)free_bytes + account_get_bytes(runtime_account, DEVICE_CUDA);
}

int64_t gpu_get_available_bytes() {
    if (memory_get_quota_divisor() == 1)
        return memory_get_headroom(DEVICE_CUDA, query_device_bytes());
    // The query takes as long as a small input, so each worker of a batch makes it once.
    GpuThreadState *state = get_thread_state();
    if (!state->device_bytes)
        state->device_bytes = query_device_bytes();
    return memory_get_headroom(DEVICE_CUDA, state->device_bytes);
}

int gpu_get_attribute(cudaDeviceAttr attribute) {
    int device = 0, value = 1;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&value, attribute, device);
    return value;
}

static const CacheKind cached_buffer = {nullptr, [](void *data) { cudaFree(data); }, BLOCK_MAX_AGE};

bool gpu_reserve(GpuBuffer *buffer, int64_t bytes, Error *err) {
    if (bytes <= buffer->bytes)
        return true;
    gpu_release(buffer);
    if (!gpu_open_current(err))
        return false;
    memory_trim_cache(bytes);
    bytes = cache_round_to_size_class(bytes);
    const bool is_within_limit = (!memory_get_limit() && memory_get_quota_divisor() == 1) ||
                                 bytes <= gpu_get_available_bytes();
    cudaError_t status = cudaErrorMemoryAllocation;
    if (is_within_limit) {
        buffer->data = cache_take(&cached_buffer, bytes, nullptr);
        status = buffer->data ? cudaSuccess : cudaMalloc(&buffer->data, bytes);
    }
    if (status == cudaErrorMemoryAllocation) {
        cudaGetLastError();
        if (memory_reclaim())
            return gpu_reserve(buffer, bytes, err);
        gpu_record_status(GPU_STATUS_OUT_OF_MEMORY);
        return fail_memory(err, "not enough GPU memory: needs %s more, and %s leaves %s",
                           format_size(bytes).text, is_within_limit ? "the card" : "--max-memory",
                           format_size(gpu_get_available_bytes()).text);
    }
    if (!cuda_check(status, err))
        return false;
    *buffer = {buffer->data, bytes, memory_get_account(), gpu_get_open_index()};
    account_charge(buffer->account, DEVICE_CUDA, bytes);
    return true;
}

void gpu_release(GpuBuffer *buffer) {
    if (buffer->data && buffer->gpu_index == gpu_get_open_index()) {
        cudaStreamSynchronize(0); // its next use may be a copy on another stream
        cache_put(&cached_buffer, buffer->bytes, buffer->data);
    } else if (buffer->data) {
        void *previous_context = gpu_push_device(buffer->gpu_index);
        cudaFree(buffer->data);
        gpu_pop_device(previous_context);
    }
    account_refund(buffer->account, DEVICE_CUDA, buffer->bytes);
    *buffer = {};
}

void *gpu_get_scratch(int64_t bytes, Error *err) {
    static const StateKind kind = {SCOPE_WORKSPACE, sizeof(GpuBuffer),
                                   [](void *buffer) { gpu_release((GpuBuffer *)buffer); }};
    GpuBuffer *buffer = (GpuBuffer *)gpu_get_state(&kind, err);
    return buffer && gpu_reserve(buffer, max64(bytes, 1), err) ? buffer->data : nullptr;
}
