#include "core/cpu/simd.h"
#include "core/ops/align/kernels.h"

SIMD_TABLES(AlignKernels, align_kernels);

const AlignKernels *align_get_cpu_kernels(Precision precision) {
    return align_kernels[simd_get_level()][precision];
}
