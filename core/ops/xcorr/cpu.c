#include "core/cpu/simd.h"
#include "core/ops/xcorr/backend.h"

SIMD_TABLES(XcorrKernels, xcorr_kernels);

const XcorrKernels *xcorr_get_cpu_kernels(Precision precision) {
    return xcorr_kernels[simd_get_level()][precision];
}
