// Deconvolution in one to three dimensions, as a stage.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/ops/deconv/params.h"

enum { DECONV_MAX_DIMS = 3 };

// In DeconvMethod's order, ending in nullptr.
extern const char *const deconv_method_names[];

Cost deconv_estimate_cost(const DeconvParams *params, const Dataset *dataset,
                          const Context *context);

// Inverts `conv --mode same` with the kernel normalized to sum 1. The dataset becomes `data`, with
// the shape of the input.
bool deconv_run(const DeconvParams *params, Dataset *dataset, const Context *context, Error *err);
