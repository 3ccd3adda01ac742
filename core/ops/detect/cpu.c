#include "core/cpu/simd.h"
#include "core/ops/detect/kernels.h"

SIMD_TABLES(DetectKernels, detect_kernels);

const DetectKernels *detect_get_cpu_kernels(Precision precision) {
    return detect_kernels[simd_get_level()][precision];
}
