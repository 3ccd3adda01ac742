// The public pipeline: the engine's Pipeline, with its context and the operands that it owns.
#pragma once

#include "pipeline/api/context.h"
#include "pipeline/options/pipeline.h"

struct GsigPipeline {
    GsigContext *context;
    Pipeline engine_pipeline;
    GsigDataset *
        *operands; // owned: a snapshot of each bound operand, which `engine_pipeline` borrows
    int operand_count;
    int operand_gpu_index; // The GPU of the operands in device memory, or -1.
    // Set by a failed gsig_pipeline_set_option, which may leave a partial value.
    GsigError option_error;
};

[[nodiscard]] bool validate_stage_index(const GsigPipeline *self, int stage, Error *err);
// Returns the status of `option_error`, and copies a failure to `error`, which may be nullptr.
GsigStatus repeat_option_error(const GsigPipeline *self, GsigError *error);
