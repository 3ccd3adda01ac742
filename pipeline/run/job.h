// Runs one input through the stages, and writes its output.
#pragma once

#include "pipeline/run/run.h"

// After a failure, `*is_retryable` is true if the input can be read again and no part of the output
// has been emitted.
[[nodiscard]] bool job_run(const Job *job, DeviceChoice *choice, bool *is_retryable, Error *err);

// Runs the job until `trial` is complete, or up to the joining stage.
[[nodiscard]] bool job_run_trial(const Job *job, Trial *trial, DeviceChoice *choice, Error *err);

// Runs the `joined` inputs of a batch through the remaining stages, and writes the output.
[[nodiscard]] bool job_finish(const Batch *batch, int64_t input_count, Dataset *joined,
                              DeviceChoice *choice, Error *err);
