#include "core/cpu/simd.h"
#include "core/ops/calc/program.h"

SIMD_TABLES(CalcKernels, calc_kernels);

const CalcKernels *calc_get_cpu_kernels(Precision precision) {
    return calc_kernels[simd_get_level()][precision];
}
