// Monte Carlo significance levels of the coherence of two independent red noises.
#pragma once

#include "core/base/error.h"
#include "core/context.h"
#include "core/ops/cwt/rows.h"

typedef struct {
    const CwtRows *rows;
    int64_t sample_count, count;
    double lag1[2], probability;
    uint64_t seed;
} SurrogateRequest;

// Writes to `levels` each row's quantile over the cells outside the cone of influence and the
// middle column.
bool surrogates_measure(const SurrogateRequest *request, const Context *context, double *levels,
                        Error *err);
