#include "core/cpu/simd.h"
#include "core/ops/squeeze/kernels.h"

SIMD_TABLES(SqueezeKernels, squeeze_kernels);

const SqueezeKernels *squeeze_get_cpu_kernels(Precision precision) {
    return squeeze_kernels[simd_get_level()][precision];
}
