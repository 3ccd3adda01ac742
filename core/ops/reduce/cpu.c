#include "core/cpu/simd.h"
#include "core/ops/reduce/kernels.h"

SIMD_TABLES(ReduceKernels, reduce_kernels);

const ReduceKernels *reduce_get_cpu_kernels(Precision precision) {
    return reduce_kernels[simd_get_level()][precision];
}
