#include "core/cpu/simd.h"
#include "core/data/array/dtype.h"
#include "core/ops/eigs/kernels.h"

SIMD_TABLES(SparseKernels, sparse_kernels);

const SparseKernels *sparse_get_cpu_kernels(void) {
    return sparse_kernels[simd_get_level()][PRECISION_DOUBLE];
}
