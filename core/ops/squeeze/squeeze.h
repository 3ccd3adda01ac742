// Synchrosqueezing: each coefficient is reassigned to the row of its instantaneous frequency.
#pragma once

#include "core/ops/cwt/coefficients.h"

// Like coefficients_attach, for complex values. The results are divided by `source->constant`.
bool squeeze_attach(const CoefficientSource *source, Array *cfs, Array *residual, Error *err);
