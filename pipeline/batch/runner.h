// Runs one job of a batch. Skips it if --resume finds it finished, and retries it after a
// recoverable failure.
#pragma once

#include "pipeline/batch/results.h"

// The worker's state and callbacks that a job uses.
typedef struct Runner Runner;
struct Runner {
    const Batch *batch;
    OperandState *operands; // (stage_count), private to the worker.
    DeviceChoice *choice;
    // Between these two calls the worker has all the memory and threads, and the other workers
    // block. `acquire_exclusive` is nullptr if there is only one worker.
    void (*acquire_exclusive)(const Runner *self);
    void (*release_exclusive)(const Runner *self);
};

// `job` is an index into batch->jobs. The caller frees the result with job_result_free.
JobResult runner_run_job(const Runner *self, int64_t job);
