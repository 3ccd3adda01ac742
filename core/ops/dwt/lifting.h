// The lifting steps of JPEG 2000. The forward steps alternate between odd and even samples,
// starting with odd; the inverse undoes them in reverse order.
#pragma once

#include "core/base/numbers.h"

enum { CDF53_STEPS = 2, CDF97_STEPS = 4 };

// After lifting, the low band is divided by this and the high band multiplied.
#define CDF97_K 1.230174104914001

// Returns the factor of the neighbors' sum in `step`, counted in execution order.
PORTABLE double cdf97_get_factor(bool inverse, int step) {
    const int forward = inverse ? CDF97_STEPS - 1 - step : step;
    const double factor = forward == 0   ? -1.586134342059924
                          : forward == 1 ? -0.052980118572961
                          : forward == 2 ? 0.882911075530934
                                         : 0.443506852043971;
    return inverse ? -factor : factor;
}

// Returns a band's scale for one axis, applied after the forward steps or before the inverse steps.
PORTABLE double cdf97_get_scale(bool inverse, bool high) {
    return inverse == high ? 1 / CDF97_K : CDF97_K;
}

// A cdf53 step adds or subtracts (sum + rounding) >> shift.
typedef struct {
    int rounding, shift;
    bool is_addition;
} IntegerLiftingStep;

PORTABLE IntegerLiftingStep cdf53_get_step(bool inverse, int step) {
    const bool is_update = step != (int)inverse;
    const IntegerLiftingStep result = {is_update ? 2 : 0, is_update ? 2 : 1, step == 1};
    return result;
}
