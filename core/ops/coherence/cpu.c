#include "core/cpu/simd.h"
#include "core/ops/coherence/kernels.h"

SIMD_TABLES(CoherenceKernels, coherence_kernels);

const CoherenceKernels *coherence_get_cpu_kernels(Precision precision) {
    return coherence_kernels[simd_get_level()][precision];
}
