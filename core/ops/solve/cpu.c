#include "core/cpu/simd.h"
#include "core/ops/solve/kernels.h"

SIMD_TABLES(SolveKernels, solve_kernels);

const SolveKernels *solve_get_cpu_kernels(Precision precision) {
    return solve_kernels[simd_get_level()][precision];
}
