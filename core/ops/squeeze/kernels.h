// The back-end interface of synchrosqueezing. All pointers are device pointers.
#pragma once

#include "core/data/lazy/strips.h"
#include "core/ops/cwt/coarse_rows.h"

// Relative to the signal's maximum deviation from its mean. A smaller coefficient is not
// reassigned.
#define SQUEEZE_FLOOR 1e-5

typedef struct {
    // Both are complex (planes, rows, strip.columns). In `weighted`, each frequency is multiplied
    // by its ratio to the row frequency, so Re(weighted / unweighted) is that ratio for the
    // coefficient.
    const void *unweighted, *weighted;
    const double *scales; // (planes): reciprocal of the signal's maximum deviation from its mean.
    int64_t row_count;
    double voices, gain;
    Strip strip;
    // Shared by both transforms, which have the same signal and levels. GPU only.
    CwtCoarseRows coarse;
} SqueezeJob;

typedef struct {
    bool (*run)(const SqueezeJob *job, Error *err);
} SqueezeKernels;

const SqueezeKernels *squeeze_get_cpu_kernels(Precision precision);
const SqueezeKernels *squeeze_get_cuda_kernels(Precision precision);
