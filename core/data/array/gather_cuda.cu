// Each warp copies 256 consecutive output elements. Device memory bandwidth limits the speed.
#include "core/cuda/view.cuh"

extern "C" {
#include "core/data/array/gather.h"
}

enum { THREADS = 256, ITEMS_PER_THREAD = 8 };

template <typename Word>
__global__ void gather_elements(const __grid_constant__ ViewCopyJob job) {
    const int64_t first =
        ((int64_t)blockIdx.x * THREADS + threadIdx.x / WARP * WARP) * ITEMS_PER_THREAD;
    if (first >= job.count)
        return;
    Word words[ITEMS_PER_THREAD];
    view_load(job.view, first, job.count, words,
              [&](int64_t index) { return ((const Word *)job.from)[index]; });
#pragma unroll
    for (int k = 0; k < ITEMS_PER_THREAD; k++)
        if (const int64_t index = first + k * WARP + threadIdx.x % WARP; index < job.count)
            ((Word *)job.to)[index] = words[k];
}

// A thread copies one element.
template <typename Word>
__global__ void scatter_elements(const __grid_constant__ ViewCopyJob job,
                                 const __grid_constant__ View target) {
    const int64_t element = (int64_t)blockIdx.x * THREADS + threadIdx.x;
    if (element < job.count)
        ((Word *)job.to)[view_get_offset(&target, element)] =
            ((const Word *)job.from)[view_get_offset(&job.view, element)];
}

// Calls `launch` with a value of a type that has `size` bytes.
template <typename Launch>
static bool launch_for_size(int64_t size, Launch launch, Error *err) {
    if (size == 1)
        launch(uint8_t{});
    else if (size == 2)
        launch(uint16_t{});
    else if (size == 4)
        launch(uint32_t{});
    else if (size == 8)
        launch(uint64_t{});
    else
        launch(uint4{});
    return cuda_check_launch(err);
}

bool gather_on_gpu(const ViewCopyJob *job, Error *err) {
    const unsigned block_count = count_launch_blocks(job->count, THREADS * ITEMS_PER_THREAD);
    const auto launch = [&](auto word) {
        gather_elements<decltype(word)><<<block_count, THREADS>>>(*job);
    };
    return launch_for_size(job->size, launch, err);
}

bool scatter_on_gpu(const ViewCopyJob *job, const View *target, Error *err) {
    if (view_is_consecutive(target)) {
        ViewCopyJob shifted = *job;
        shifted.to = (char *)job->to + target->first * job->size;
        return gather_on_gpu(&shifted, err);
    }
    const unsigned block_count = count_launch_blocks(job->count, THREADS);
    const auto launch = [&](auto word) {
        scatter_elements<decltype(word)><<<block_count, THREADS>>>(*job, *target);
    };
    return launch_for_size(job->size, launch, err);
}
