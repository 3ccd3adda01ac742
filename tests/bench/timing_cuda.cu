#include "core/cuda/runtime.cuh"

extern "C" {
#include "tests/bench/bench.h"
}

double time_run_on_gpu(Workload *workload, void *state) {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    workload(state);
    cudaEventRecord(end);
    float milliseconds = 0;
    Error err;
    require(cuda_check(cudaEventSynchronize(end), &err) &&
                cuda_check(cudaEventElapsedTime(&milliseconds, start, end), &err),
            &err);
    cudaEventDestroy(start);
    cudaEventDestroy(end);
    return milliseconds;
}

double time_on_gpu(Workload *workload, void *state) {
    return measure_median_time(time_run_on_gpu, workload, state);
}

// Times a memset of bytes=COUNT, which is the lower bound for a kernel that only writes.
double bench_fill_cuda(void) {
    GpuBuffer buffer = {};
    Error err;
    require(gpu_reserve(&buffer, get_integer_setting("bytes", 1 << 30), &err), &err);
    const double milliseconds = time_on_gpu(
        [](void *state) {
            const GpuBuffer *buffer = (GpuBuffer *)state;
            cudaMemsetAsync(buffer->data, 1, buffer->bytes);
        },
        &buffer);
    gpu_release(&buffer);
    return milliseconds;
}

// Times a device copy of bytes=COUNT, which is the lower bound for a kernel that reads and writes
// that many bytes.
double bench_copy_cuda(void) {
    GpuBuffer buffer = {};
    Error err;
    require(gpu_reserve(&buffer, 2 * get_integer_setting("bytes", 1 << 30), &err), &err);
    const double milliseconds = time_on_gpu(
        [](void *state) {
            const GpuBuffer *buffer = (GpuBuffer *)state;
            const int64_t half = buffer->bytes / 2;
            cudaMemcpyAsync((char *)buffer->data + half, buffer->data, half,
                            cudaMemcpyDeviceToDevice);
        },
        &buffer);
    gpu_release(&buffer);
    return milliseconds;
}
