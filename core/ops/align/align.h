// The align stage, which registers frames or channels to a reference.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"
#include "core/data/dataset/operand.h"

enum { ALIGN_MAX_DIMS = 3 };

typedef struct {
    const Operand *reference; // one frame or one per input frame; nullptr to use the input
    bool follows_next;        // match each frame with the next, and align all to the last
    Measure max_lag;          // 0 for no bound
    bool crops;
} AlignParams;

Cost align_estimate_cost(const AlignParams *params, const Dataset *dataset, const Context *context);

// Shifts the main array, and writes the shifts to `context->side_table` if it is set.
bool align_run(const AlignParams *params, Dataset *dataset, const Context *context, Error *err);
