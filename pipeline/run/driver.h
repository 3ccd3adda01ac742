// Plans a pipeline and runs it: reads, chooses the device, runs the stages and writes.
#pragma once

#include "pipeline/options/pipeline.h"

// `input` is a materialized dataset, which is not modified, or nullptr for the pipeline's paths.
// The empty `result` receives the materialized result, on the device that computed it. If `result`
// is nullptr, the result is written according to the output options.
[[nodiscard]] bool pipeline_run(const Pipeline *pipeline, const Dataset *input, Dataset *result,
                                Error *err);

// Sums the estimated costs of the stages for `input`, or for the first input path, and writes
// nothing. An estimate requires the shape of the stage's input, so the stages before the last one
// with a cost model are started on the CPU. Stages with lazy results compute nothing.
[[nodiscard]] bool pipeline_estimate_cost(const Pipeline *pipeline, const Dataset *input,
                                          Cost *cost, Error *err);
