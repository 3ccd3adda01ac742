#include "gpu.h"

#include <dlfcn.h>
#include <pthread.h>

#include "check.h"

static void *driver;
static void *primary_context;

// Declaring each signature here avoids a dependency on the CUDA toolkit.
#define CALL_DRIVER(name, parameters, ...)                                                         \
    do {                                                                                           \
        typedef int Function parameters;                                                           \
        const int status = ((Function *)dlsym(driver, #name))(__VA_ARGS__);                        \
        CHECK(status == 0, #name " returned %d", status);                                          \
    } while (false)

static void load_driver(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    CHECK(driver, "%s", dlerror());
    CALL_DRIVER(cuInit, (unsigned), 0);
    CALL_DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &primary_context, 0);
}

static void bind_context(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    CALL_DRIVER(cuCtxSetCurrent, (void *), primary_context);
}

void *gpu_upload(const void *source, size_t size) {
    bind_context();
    void *address = nullptr;
    CALL_DRIVER(cuMemAlloc_v2, (void **, size_t), &address, size > 0 ? size : 1);
    CALL_DRIVER(cuMemcpyHtoD_v2, (void *, const void *, size_t), address, source, size);
    CALL_DRIVER(cuStreamSynchronize, (void *), nullptr);
    return address;
}

void gpu_download(void *destination, const void *source, size_t size) {
    bind_context();
    CALL_DRIVER(cuMemcpyDtoH_v2, (void *, const void *, size_t), destination, source, size);
}

void gpu_free(void *address) {
    bind_context();
    CALL_DRIVER(cuMemFree_v2, (void *), address);
}

size_t gpu_get_used_bytes(void) {
    bind_context();
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CALL_DRIVER(cuMemGetInfo_v2, (size_t *, size_t *), &free_bytes, &total_bytes);
    return total_bytes - free_bytes;
}
