#include "core/cpu/simd.h"
#include "core/ops/threshold/kernels.h"

SIMD_TABLES(ThresholdKernels, threshold_kernels);

const ThresholdKernels *threshold_get_cpu_kernels(DType dtype) {
    return threshold_kernels[simd_get_level()][dtype_get_size(dtype) == 8];
}
