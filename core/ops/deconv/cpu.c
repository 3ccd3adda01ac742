#include "core/cpu/simd.h"
#include "core/ops/deconv/kernels.h"

SIMD_TABLES(DeconvKernels, deconv_kernels);

const DeconvKernels *deconv_get_cpu_kernels(Precision precision) {
    return deconv_kernels[simd_get_level()][precision];
}
