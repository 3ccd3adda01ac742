// Common support for .cu files: checked calls, memory and complex numbers. Each thread has its own
// default stream, which is synchronized when the thread leaves its call.
#pragma once

#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <type_traits>

extern "C" {
#include "core/base/cache.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/cuda/gpu.h"
#include "core/cuda/transfer.h"
#include "core/data/array/dtype.h"
}

enum { WARP = 32, DEFAULT_SHARED_BYTES = 48 << 10 };
#define FULL_WARP 0xffffffffu

// Returns whether `status` is cudaSuccess. Otherwise sets `err` and records a GpuStatus.
bool cuda_check(cudaError_t status, Error *err);

// Checks the status of the preceding kernel launch.
static inline bool cuda_check_launch(Error *err) {
    return cuda_check(cudaGetLastError(), err);
}

// Device memory that grows to the largest requested size. A zero-initialised buffer is empty.
struct GpuBuffer {
    void *data;
    int64_t bytes;
    Account *account;
    int gpu_index;
};

// Grows `buffer` to at least `bytes`. Growing discards the contents.
bool gpu_reserve(GpuBuffer *buffer, int64_t bytes, Error *err);
// Reserves `bytes` in `buffer`, and copies `data` to it on `stream`. Defined in transfer.cu.
bool gpu_upload(GpuBuffer *buffer, const void *data, int64_t bytes, cudaStream_t stream,
                Error *err);
// Safe on any thread, bound or not.
void gpu_release(GpuBuffer *buffer);
// Returns device memory for kernels on this thread's default stream, valid until the next request,
// or nullptr on failure. It stays allocated, since freeing it would wait for those kernels.
[[nodiscard]] void *gpu_get_scratch(int64_t bytes, Error *err);

int gpu_get_attribute(cudaDeviceAttr attribute);
// The compute capability, times 10, that the code which runs on this GPU was compiled for.
int gpu_get_code_version();

static inline int gpu_get_multiprocessor_count() {
    return gpu_get_attribute(cudaDevAttrMultiProcessorCount);
}

// The attribute is shared by all threads, so `bytes` must be constant for each `kernel`. If the GPU
// rejects it, the launch reports the error.
template <typename Kernel>
static void allow_shared_memory(Kernel kernel, int bytes) {
    if (bytes > DEFAULT_SHARED_BYTES)
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
}

// Launches on the default stream. On Hopper and later, `kernel` may start before the previous
// kernel finishes, so it must call wait_for_previous_kernel before it accesses any data.
template <typename Argument>
static bool launch_dependent_kernel(void (*kernel)(Argument), unsigned block_count,
                                    unsigned thread_count, const Argument &argument, Error *err,
                                    size_t shared_bytes = 0) {
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config = {block_count, thread_count, shared_bytes,
                                       0,           &attribute,   gpu_get_code_version() >= 90};
    return cuda_check(cudaLaunchKernelEx(&config, kernel, argument), err);
}

__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    // CUDA 11.8 has the instructions, but no functions for them.
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Returns `value` from `lane` (modulo WARP), for any type. All lanes of the warp must call it.
template <typename Value>
__device__ inline Value shuffle_from_lane(Value value, int lane) {
    int words[sizeof value / sizeof(int)];
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (int &word : words)
        word = __shfl_sync(FULL_WARP, word, lane);
    memcpy(&value, words, sizeof value);
    return value;
}

static inline unsigned count_launch_blocks(int64_t item_count, int64_t items_per_block) {
    return (unsigned)ceil_div(item_count, items_per_block);
}

// Returns the part size that splits `item_count` evenly into the fewest parts of at most
// `max_part_size`.
static inline int get_balanced_part_size(int64_t item_count, int64_t max_part_size) {
    return (int)ceil_div(item_count, ceil_div(item_count, max_part_size));
}

template <typename T>
constexpr Precision type_precision =
    sizeof(T) == sizeof(double) ? PRECISION_DOUBLE : PRECISION_SINGLE;

// Calls `function` with a value of the C type of `dtype`: float32, float64, int32 or int64.
template <typename Function>
static auto dispatch_dtype(DType dtype, Function function) {
    if (dtype_is_integer(dtype))
        return dtype == DTYPE_I32 ? function(int32_t{}) : function(int64_t{});
    return dtype == DTYPE_F32 ? function(float{}) : function(double{});
}

template <typename T>
struct alignas(2 * sizeof(T)) Complex {
    T re, im;
};

template <typename T>
__device__ inline Complex<T> operator+(Complex<T> a, Complex<T> b) {
    return {a.re + b.re, a.im + b.im};
}

template <typename T>
__device__ inline Complex<T> operator-(Complex<T> a, Complex<T> b) {
    return {a.re - b.re, a.im - b.im};
}

template <typename T>
__device__ inline Complex<T> operator*(Complex<T> a, T b) {
    return {a.re * b, a.im * b};
}

template <typename T>
__device__ inline Complex<T> operator*(Complex<T> a, Complex<T> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <typename T>
__device__ inline Complex<T> swapped(Complex<T> a) {
    return {a.im, a.re};
}

// For data that no running kernel writes: the load may move ahead of earlier stores.
__device__ inline Complex<float> load_read_only(const Complex<float> *source) {
    const float2 value = __ldg((const float2 *)source);
    return {value.x, value.y};
}

__device__ inline Complex<double> load_read_only(const Complex<double> *source) {
    const double2 value = __ldg((const double2 *)source);
    return {value.x, value.y};
}

// These prefetch a cache line without occupying a register, as a load would.
__device__ inline void prefetch_to_l1(const void *address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

__device__ inline void prefetch_to_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Computes first + row * width in one multiply-add, where indexing needs several 64-bit
// instructions.
template <typename T>
__device__ inline T *get_pitched_row(T *first, int row, int width) {
    return (T *)((char *)first + (int64_t)row * (int)(width * sizeof(T)));
}

// Adjacent elements that are loaded or stored with vector instructions.
template <typename T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    T of[N];
};

// A streaming store, so that results that are not read again soon do not evict useful data from L2.
template <typename T>
__device__ inline void store_streaming(T *destination, T value) {
    using Word = std::conditional_t<alignof(T) == 16, uint4, uint2>;
    Word words[sizeof(T) / sizeof(Word)];
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (int i = 0; i < COUNT_OF(words); i++)
        __stcs((Word *)destination + i, words[i]);
}
