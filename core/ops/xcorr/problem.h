// Derives the pairs of planes and their lags from the options and the operands' shapes.
#pragma once

#include "core/ops/xcorr/pairs.h"
#include "core/ops/xcorr/params.h"

typedef struct {
    Pairs pairs; // for a displacement field, the frames and no lags
    int dims;
    const Array *b;
    double offsets[AXES]; // by how many samples B starts after A; a reported lag excludes this
} XcorrProblem;

// Fails with a message that names both operands if they are incompatible.
bool xcorr_problem_make(XcorrProblem *problem, const XcorrParams *params, const Dataset *dataset,
                        const Context *context, Error *err);
