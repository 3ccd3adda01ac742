#include "core/cpu/simd.h"
#include "core/ops/stft/kernels.h"

SIMD_TABLES(StftKernels, stft_kernels);

const StftKernels *stft_get_cpu_kernels(Precision precision) {
    return stft_kernels[simd_get_level()][precision];
}
