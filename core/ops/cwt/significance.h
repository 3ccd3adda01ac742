// Significance levels against a red-noise model (Torrence and Compo, 1998).
#pragma once

#include "core/ops/cwt/coefficients.h"

// Allocates and fills `levels`, (..., rows), in the units of the coefficients. Loads the signal.
bool significance_measure(const CoefficientSource *source, Array *levels, Error *err);
