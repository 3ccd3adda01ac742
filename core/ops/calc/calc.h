// The calc stage: an elementwise expression of the values and their coordinates.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"

// Checks the syntax of `expression`, which needs no input, and sets `uses_b`.
bool calc_check(const char *expression, bool *uses_b, Error *err);

typedef struct {
    const Array *values; // materialized, and broadcastable to the main array with equal ndim
    Dataset *dataset;    // owns `values`; its other arrays are matched by name
} CalcOperand;

// Evaluates `expression` on the main array, its peers, and the residual of a cwt; in a table, on
// the main column. `b` is nullptr if the expression does not use it. The subbands of a dwt, and
// complex coefficients that stay complex, remain invertible.
[[nodiscard]] bool calc_run(const char *expression, const CalcOperand *b, Dataset *dataset,
                            const Context *context, Error *err);
