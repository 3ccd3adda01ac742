// The wavelet coherence stage (Grinsted, Moore and Jevrejeva, 2004).
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"

extern const ResultKind coherence_result;

enum { MAX_COHERENCE_VOICES = 64 };

typedef struct {
    // Second signal: materialized, with the input's length. Its other axes broadcast.
    const Array *other;
    int64_t voices, step;
    double fmin, fmax;   // in cycles per unit of time; 0 for no bound
    double significance; // Probability of the significance level; 0 disables it.
    int64_t surrogates, seed;
} CoherenceParams;

Cost coherence_estimate_cost(const CoherenceParams *params, const Dataset *dataset,
                             const Context *context);

// Replaces `dataset` with `freq`, `coi`, `coherence` (..., freq, time; the main array), `phase`
// and, if `params->significance` > 0, `significance` (..., freq).
bool coherence_run(const CoherenceParams *params, Dataset *dataset, const Context *context,
                   Error *err);
