// Records each job's result in input order: messages, the joined table or the reduction over files,
// the report and the final count.
#pragma once

#include "io/csv/write/joined.h"
#include "pipeline/batch/batch.h"

typedef enum { JOB_DONE, JOB_SKIPPED, JOB_FAILED } JobStatus;

typedef struct {
    JobStatus status;
    double seconds;
    Error err;       // Set if `status` is JOB_FAILED.
    TablePart table; // Rows for the joined table. Its text is from memory_alloc.
    TablePart side_table;
    json_t *channel_units; // Owned. The input's channel units, if a table is joined.
    Dataset join_input;    // The input of a reduction over files.
} JobResult;

size_t job_result_get_bytes(const JobResult *result);
// Resets `result` to zero.
void job_result_free(JobResult *result);

typedef struct {
    const Batch *batch;
    JoinedTable *table, *side_table;
    json_t *channel_units;      // Owned. The channel units of the first joined input.
    const Stage *joining_stage; // or nullptr
    void *join_state;           // Owned. The state of the joining stage's JoinHooks.
    int64_t joined_count;
    Output *report;
    int64_t status_counts[JOB_FAILED + 1];
    Error single_input_error; // The error of a single input, which the run returns.
} BatchResults;

// The caller must call batch_results_close, even after a failure.
bool batch_results_open(BatchResults *self, const Batch *batch, Error *err);
// A failure of this function ends the run.
bool batch_results_record(BatchResults *self, int64_t job, JobResult *result, Error *err);
// Commits the joined table or the reduction, and the report. Fails with a count if any job failed.
bool batch_results_finish(BatchResults *self, DeviceChoice *choice, Error *err);
void batch_results_close(BatchResults *self);
