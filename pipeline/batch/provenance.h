// The files that an output depends on, for --resume.
#pragma once

#include "pipeline/batch/batch.h"

// Hashes the state that all jobs share: gsig's version, the output format, and files such as
// kernels, masks and event tables. Call it before those files are read.
uint64_t provenance_hash_shared_state(const Batch *batch);

// Requires every field of `files` but `provenance`. Call it before the job reads its inputs, so
// that a change during the job makes the output stale.
Provenance provenance_hash_job(const Batch *batch, const JobFiles *files);

// Returns a new JSON object with the linked files of every file that the job has read. See
// io/linked_files.h.
json_t *provenance_collect_linked_files(const Batch *batch, const JobFiles *files);
