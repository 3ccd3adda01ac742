// The Richardson-Lucy update of one element, shared by both back ends.
#pragma once

#include "core/base/real_generic.h"
#include "core/ops/deconv/kernels.h"

// The prediction is at least `min_fraction` of the estimate, because a value near 0 recovers very
// slowly, and edges would ring.
REAL_GENERIC void lucy_update(Real correction, Real coverage, Real momentum, Real *prediction,
                              Real *estimate) {
    const Real min_coverage = (Real)1e-3, min_fraction = (Real)0.75;
    const Real gain = (correction > 0 ? correction : 0) / (coverage > min_coverage ? coverage : 1);
    const Real next = coverage > min_coverage ? *prediction * gain : *prediction;
    const Real extrapolated = next + momentum * (next - *estimate);
    *prediction = extrapolated > min_fraction * next ? extrapolated : min_fraction * next;
    *estimate = next;
}
