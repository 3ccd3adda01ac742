#include "core/cpu/simd.h"
#include "core/ops/stationary/kernels.h"

SIMD_TABLES(TrousKernels, trous_kernels);

const TrousKernels *trous_get_cpu_kernels(Precision precision) {
    return trous_kernels[simd_get_level()][precision];
}
