// The direct method for one filter: a single pass, or one for each axis if it is separable.
#pragma once

#include "core/base/error.h"
#include "core/context.h"
#include "core/ops/conv/box.h"

typedef struct {
    int count;
    ConvBox boxes[CONV_AXES]; // simplified; each pass reads the output of the previous one
    double *weights;          // of all passes, concatenated; from memory_alloc
    int64_t weight_count;
    double seconds;
} ConvPasses;

// Trims the zero borders of `weights`. The caller frees `passes->weights`.
bool conv_passes_plan(ConvPasses *passes, const ConvBox *box, const double *weights,
                      const Context *context, Error *err);
