// Lazy producers of the arrays `coherence` and `phase`.
#pragma once

#include "core/context.h"
#include "core/data/array/array.h"
#include "core/ops/cwt/rows.h"

// Returns the CWT parameters that coherence is defined on.
CwtParams coherence_make_cwt_params(int64_t voices, double fmin, double fmax);

// Takes ownership of `signals`: two real arrays of one shape, with values in about [-1, 1]. Sets
// the shape, dtype and producer of both results. `phase` may be nullptr.
bool smoother_attach(Array signals[2], const CwtRows *rows, int64_t step, const Context *context,
                     Array *coherence, Array *phase, Error *err);
