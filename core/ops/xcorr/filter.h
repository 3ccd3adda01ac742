// A correlation through conv's kernels, with B as the filter.
#pragma once

#include "core/ops/conv/problem.h"
#include "core/ops/xcorr/backend.h"

// Reads B from the device. The caller must call xcorr_filter_free on `solver`, even on failure.
bool xcorr_filter_make(ConvSolver *solver, const Surfaces *surfaces, ConvMethod method,
                       const Context *context, Error *err);
bool xcorr_filter_run(ConvSolver *solver, const Surfaces *surfaces, Error *err);
void xcorr_filter_free(ConvSolver *solver);
