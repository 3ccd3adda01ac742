// The jobs of a run. A single input is a batch of one.
#pragma once

#include "io/resume.h"
#include "pipeline/plan/plan.h"

typedef struct FileId FileId;

// The regular files that a run reads. It is zero-initialized, and filled on first use.
typedef struct {
    FileId *ids; // sorted
    int64_t count;
} SourceIdSet;

typedef struct {
    const Plan *plan;
    Dataset *result;        // Receives the result instead of a file; or nullptr.
    OperandState *operands; // (stage_count); owned. Used by the thread that started the run.
    InputList inputs;
    Origin pairing;        // ORIGIN_NEXT or ORIGIN_PAIRS if a job reads two consecutive inputs.
    bool uses_first_input; // Whether a stage uses the first input as its second operand.
    SourceIdSet sources;
    uint32_t *jobs; // The input index of each job of this shard.
    int64_t count;
    int thread_count;
    uint64_t shared_state_hash; // see provenance.h
    json_t *segment_paths;      // maps each reserved output path to the index of its input; owned
    pthread_mutex_t segment_paths_lock;
    json_t *marks; // Owned. The --mark table if several inputs share it, or nullptr.
} Batch;

void batch_free(Batch *batch);

// Returns the index of the input that is the second operand of `input`, or -1.
int64_t batch_get_second_operand(const Batch *batch, Origin origin, int64_t input);

// The files of one job.
typedef struct {
    int64_t index;                  // The index of the input.
    Path input, next_input, output; // `next_input` is the job's second input, or empty.
    Provenance provenance;          // Zero for a result of several inputs.
} JobFiles;

bool batch_get_job_files(const Batch *batch, int64_t input, JobFiles *files, Error *err);

// Returns whether --resume may skip the job: its output is complete, unmodified, and produced by
// this command from the current versions of its inputs.
bool batch_is_finished(const Batch *batch, const JobFiles *files);
