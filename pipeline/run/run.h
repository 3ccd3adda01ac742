// The state of one running job.
#pragma once

#include "io/csv/write/joined.h"
#include "pipeline/batch/batch.h"
#include "pipeline/input/load.h"

typedef struct {
    const Batch *batch;
    OperandState *operands; // (stage_count), of the thread that runs the job.
    const JobFiles *files;  // Its `index` is -1 after the inputs have been joined.
    TablePart *table;       // If not nullptr, receives the result as CSV.
    Dataset *join_input;    // Receives the input of the joining stage, if there is one.
    TablePart *side_table;  // if not nullptr, a stage's side table goes there and not to its file
    json_t **channel_units; // if not nullptr, receives channel_units_describe of the input
    int thread_count;       // The run's thread count; in a trial, one job's.
} Job;

// The data that goes through the stages: the job's input, or a second operand.
typedef struct {
    InputSource source;
    int64_t index;        // The index in the batch's inputs.
    const char *channels; // Overrides --channel; or nullptr.
    bool is_operand;
} RunInput;

// A trial sums the costs of the stages, and writes nothing. Once complete, it ends the run like a
// failure, but sets no error.
typedef struct {
    // The trial is complete once a device is selected for this many jobs; with 0, after the last
    // stage that has a cost.
    double job_count;
    Cost cost;
    bool is_complete;
} Trial;

typedef struct {
    const Plan *plan;
    const Job *job;
    DeviceChoice *choice;
    Trial *trial; // or nullptr
    RunInput input;
    Device device; // The device of the latest stage.
    double phase_start;
    bool has_warned;    // Whether the warning about a missing time axis was logged.
    bool may_underflow; // Whether squaring the data may underflow in single precision.
} Run;

Run run_begin(const Job *job, DeviceChoice *choice);
// Returns the context for running `stage` on `dataset`. Its device is that of the previous stage.
Context run_make_context(const Run *run, const StagePlan *stage, const Dataset *dataset);
// Reports the time since the last call, under -v.
void run_log_elapsed_time(Run *run, const char *phase);
