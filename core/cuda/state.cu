#include "core/cuda/state.cuh"

#include <atomic>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

extern "C" {
#include "core/base/runtime.h"
}

struct ContextFunctions {
    int (*get_current)(void **context);
    int (*set_current)(void *context);
};

// Restoring the caller's device with cudaSetDevice would start GPU 0 for a caller that has used no
// GPU, so the driver's context is saved instead. The table is process-wide, and written once.
static ContextFunctions get_context_functions() {
    static ContextFunctions functions;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
        if (void *driver = dlopen("libcuda.so.1", RTLD_LAZY))
            functions = {(int (*)(void **))dlsym(driver, "cuCtxGetCurrent"),
                         (int (*)(void *))dlsym(driver, "cuCtxSetCurrent")};
    });
    return functions;
}

static void *get_current_context() {
    void *context = nullptr;
    if (get_context_functions().get_current)
        get_context_functions().get_current(&context);
    return context;
}

void *gpu_push_device(int index) {
    void *previous_context = get_current_context();
    cudaSetDevice(index);
    return previous_context;
}

void gpu_pop_device(void *previous_context) {
    if (get_context_functions().set_current)
        get_context_functions().set_current(previous_context);
}

// A workspace holds the resources of one GPU at a time.
struct DeviceState {
    int index;
    int code_version;
    StateTable *states; // nullptr if it holds none
};

static void release_device_state(void *state) {
    DeviceState *device = (DeviceState *)state;
    if (!device->states)
        return;
    void *previous_context = gpu_push_device(device->index);
    state_table_release(device->states);
    gpu_pop_device(previous_context);
    free(device->states);
    *device = {};
}

static const StateKind device_state = {SCOPE_WORKSPACE, sizeof(DeviceState), release_device_state};

struct OpenGpu {
    DeviceState *device; // nullptr until gpu_open succeeds
    void *previous_context;
};

// Another thread may use the workspace or the results next, on a default stream of its own.
static void close_gpu(void *state) {
    OpenGpu *gpu = (OpenGpu *)state;
    if (!gpu->device)
        return;
    cudaStreamSynchronize(0);
    cudaGetLastError(); // a failure of this call must not fail the next
    gpu_pop_device(gpu->previous_context);
    *gpu = {};
}

static const StateKind open_gpu_state = {SCOPE_THREAD, sizeof(OpenGpu), close_gpu};

// One more than the index of the GPU that any thread of the call last opened; 0 if none has.
static std::atomic<int> *get_call_gpu_number() {
    static const StateKind kind = {SCOPE_CALL, sizeof(std::atomic<int>), nullptr};
    return (std::atomic<int> *)runtime_get_state(&kind);
}

static OpenGpu *get_open_gpu() {
    return (OpenGpu *)runtime_get_state(&open_gpu_state);
}

int gpu_get_open_index() {
    const DeviceState *device = runtime_get_call() ? get_open_gpu()->device : nullptr;
    return device ? device->index : -1;
}

bool gpu_synchronize(Error *err) {
    return gpu_get_open_index() < 0 || cuda_check(cudaStreamSynchronize(0), err);
}

int gpu_get_code_version() {
    const DeviceState *device = get_open_gpu()->device;
    return device ? device->code_version : 0;
}

static __global__ void do_nothing() {}

bool gpu_is_started(int index) {
    const DeviceState *device = (DeviceState *)runtime_get_state(&device_state);
    return device && device->states && device->index == index;
}

// Returns the workspace's state for GPU `index`, which is current.
static DeviceState *prepare_device_state(int index, Error *err) {
    DeviceState *device = (DeviceState *)runtime_get_state(&device_state);
    if (gpu_is_started(index))
        return device;
    cudaFuncAttributes attributes;
    if (!cuda_check(cudaFuncGetAttributes(&attributes, do_nothing), err))
        return nullptr;
    StateTable *states = device ? (StateTable *)malloc(sizeof *states) : nullptr;
    if (!states) {
        error_set(err, ERROR_OUT_OF_MEMORY, "not enough memory");
        return nullptr;
    }
    release_device_state(device);
    state_table_init(states);
    *device = {index, attributes.ptxVersion, states};
    cache_set_gpu({index, gpu_push_device, gpu_pop_device});
    return device;
}

bool gpu_open(int index, Error *err) {
    const int count = gpu_get_device_count(err);
    if (count == 0)
        return false;
    if (index >= count)
        return fail(err, "this machine has %d GPU%s, numbered from 0", count, count > 1 ? "s" : "");
    if (index == gpu_get_open_index())
        return true;
    OpenGpu *gpu = get_open_gpu();
    close_gpu(gpu);
    gpu->previous_context = get_current_context();
    if (cuda_check(cudaSetDevice(index), err))
        gpu->device = prepare_device_state(index, err);
    if (gpu->device) {
        *get_call_gpu_number() = index + 1;
        return true;
    }
    cudaGetLastError();
    gpu_pop_device(gpu->previous_context);
    return false;
}

bool gpu_open_current(Error *err) {
    if (gpu_get_open_index() >= 0)
        return true;
    int index = *get_call_gpu_number() - 1;
    if (index < 0 && !cuda_check(cudaGetDevice(&index), err))
        return false;
    return gpu_open(index, err);
}

void *gpu_get_state(const StateKind *kind, Error *err) {
    return gpu_open_current(err) ? state_table_get(get_open_gpu()->device->states, kind) : nullptr;
}
