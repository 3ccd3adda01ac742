#include "core/cpu/simd.h"
#include "core/ops/resample/filter.h"

SIMD_TABLES(ResampleKernels, resample_kernels);

const ResampleKernels *resample_get_cpu_kernels(Precision precision) {
    return resample_kernels[simd_get_level()][precision];
}
