// Principal components of a recording's channels or a stack's frames, as a stage.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"

typedef struct {
    int64_t count; // The number of components; 0 for all.
    bool whitens;
} PcaParams;

Cost pca_estimate_cost(const PcaParams *params, const Dataset *dataset, const Context *context);
// The result is plain data, with the auxiliary arrays "vectors" and "variance".
bool pca_run(const PcaParams *params, Dataset *dataset, const Context *context, Error *err);

// Returns each component's fraction of the total variance, as a materialized array; nullptr unless
// `dataset` holds principal components.
const Array *pca_get_variance_ratios(const Dataset *dataset);
