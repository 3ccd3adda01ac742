// The back-end interface of the CWT. An engine is created once per plan and processes any number of
// signals sequentially.
#pragma once

#include "core/context.h"
#include "core/ops/cwt/coarse_rows.h"

typedef struct {
    // plan->sample_count elements on the engine's device; must stay valid until the next load.
    const void *data;
    DType dtype;     // floating point, real or complex
    bool negative;   // Selects the negative-frequency plane of a complex signal.
    bool is_batched; // The signal is one of several planes of the same array.
} CwtSignal;

typedef struct {
    int first_row, end_row;
    int64_t first_column, end_column;
    int64_t step; // samples from one column to the next
} CwtWindow;

typedef struct CwtEngine CwtEngine;
struct CwtEngine {
    bool (*load)(CwtEngine *self, const CwtSignal *signal, Error *err);
    // Writes the plan's values of a window, packed, on the engine's device.
    bool (*fill)(CwtEngine *self, const CwtWindow *window, void *out, Error *err);
    // Writes the maximum magnitude of each pixel to `pixels`, (rows, width).
    bool (*compute_max_magnitudes)(CwtEngine *self, int64_t width, double *pixels, Error *err);
    void (*destroy)(CwtEngine *self);
    // Like `fill`, for all rows of complex values. Rows that it leaves on their grids are described
    // in `coarse_rows`. nullptr on the CPU, where a strip stays in cache.
    bool (*fill_coarse)(CwtEngine *self, const CwtWindow *window, void *out,
                        CwtCoarseRows *coarse_rows, Error *err);
};

// `plan` must outlive the engine. Returns nullptr on failure.
CwtEngine *cwt_engine_create(const CwtPlan *plan, Device device, Error *err);
CwtEngine *cwt_cpu_create(const CwtPlan *plan, Error *err);
CwtEngine *cwt_cpu_create_with_threads(const CwtPlan *plan, int thread_count, Error *err);
CwtEngine *cwt_cuda_create(const CwtPlan *plan, Error *err);

static inline DType cwt_plan_get_dtype(const CwtPlan *plan) {
    return plan->values == VALUES_COMPLEX ? precision_get_complex_dtype(plan->precision)
                                          : precision_get_real_dtype(plan->precision);
}

// Engines process (signal - mean) / 2^exponent. No row responds to the mean, which would only add
// rounding noise, and squares of the scaled values neither overflow nor underflow.
PORTABLE int cwt_get_scale_exponent(double max_magnitude) {
    int exponent = 0;
    frexp(max_magnitude, &exponent);
    return (int)max64(-1000, min64(exponent - 1, 1000));
}

// Maps `index` of the extended signal, in [0, 2 * `sample_count`), to a sample index; -1 for zero
// padding.
PORTABLE int64_t cwt_map_extended_index(Boundary boundary, int64_t sample_count, int64_t index) {
    if (index < sample_count)
        return index;
    if (boundary == BOUNDARY_ZERO)
        return -1;
    return boundary == BOUNDARY_PERIODIC ? index - sample_count : 2 * sample_count - 1 - index;
}
