// A normalised correlation of pairs of one geometry: planned once, and run on any number of them.
#pragma once

#include "core/ops/conv/problem.h"
#include "core/ops/xcorr/backend.h"
#include "core/ops/xcorr/gaps.h"
#include "core/ops/xcorr/method.h"

typedef struct {
    Surfaces surfaces; // the caller sets a, b and out before each run
    // (2): A and B if either has missing values; `a` and `b` are then their values
    const MaskedOperand *masked_operands;
    bool is_b_unchanged; // set by the caller if B is the same as in the previous run
    bool is_peak_search; // only peaks are read, so sums outside the float range need a retry

    Normalization normalization;
    Context context;
    XcorrMethod method;
    const XcorrKernels *kernels;
    XcorrWorkspace work;
    ConvSolver filter;
    Scratch moments, host_moments, centred_a, centred_b;
    Scratch sides[2], counts, count_moments; // of pearson
} Correlator;

// Uses no device.
Correlator correlator_make(const Pairs *pairs, Normalization normalization, ConvMethod method,
                           const Context *context);
void correlator_free(Correlator *self);

// Sets `needs_double`, and leaves no result, if zncc or pearson has more low-variance windows than
// single precision can recompute quickly, or if sums that are to be normalised leave the
// single-precision range.
bool correlator_run(Correlator *self, bool *needs_double, Error *err);
