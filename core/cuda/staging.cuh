// Copies from global to shared memory, which are asynchronous from compute capability 8.0.
#pragma once

#include "core/cuda/runtime.cuh"

// Both addresses are aligned to BYTES: 4, 8 or 16.
template <int BYTES>
__device__ inline void stage_word(void *destination, const void *source) {
#if __CUDA_ARCH__ >= 800
    const unsigned shared = (unsigned)__cvta_generic_to_shared(destination);
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(source));
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared), "l"(source),
                     "n"(BYTES));
#else
    *(Pack<int, BYTES / 4> *)destination = *(const Pack<int, BYTES / 4> *)source;
#endif
}

__device__ inline void wait_for_staging() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}
