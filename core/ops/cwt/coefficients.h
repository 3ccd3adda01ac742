// Lazy producers of the arrays `cfs` and `residual`.
#pragma once

#include "core/context.h"
#include "core/data/array/array.h"
#include "core/ops/cwt/coarse_rows.h"

typedef struct {
    const CwtParams *params;
    const CwtRows *rows;
    const Context *context;
    double constant; // The constant C of the inverse transform.
    Array *signal;   // Floating point. Ownership of its data is transferred.
} CoefficientSource;

// Sets the shape, dtype and producer of `cfs`. `residual` may be nullptr; otherwise its shape and
// dtype are already set, and it gets a producer.
bool coefficients_attach(const CoefficientSource *source, Array *cfs, Array *residual, Error *err);

// Computes `region` with a column spacing of `step` samples. Requires a `cfs` that is not
// restricted to complete planes.
bool coefficients_sample(Array *cfs, const Region2D *region, int64_t step, void *out, Error *err);

// Computes `region`, which spans all rows of its planes. Rows left on coarse grids are described in
// `coarse_rows`.
bool coefficients_compute_coarse(Array *cfs, const Region2D *region, void *out,
                                 CwtCoarseRows *coarse_rows, Error *err);
