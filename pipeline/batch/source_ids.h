// Identifies the files that a batch reads, so that no output replaces one.
#pragma once

#include <sys/types.h>

#include "pipeline/batch/batch.h"

struct FileId {
    dev_t device;
    ino_t inode;
};

// Returns false unless `path` is a regular file. The path "-" refers to `standard_descriptor`.
[[nodiscard]] bool get_file_id(const char *path, int standard_descriptor, FileId *id);
// Compares two FileId values, for qsort and bsearch.
int compare_file_ids(const void *first, const void *second);

// Fills batch->sources, unless that is done already.
[[nodiscard]] bool batch_list_sources(Batch *batch, Error *err);
// Fails if `output` is one of batch->sources, which must be listed.
[[nodiscard]] bool validate_output_is_not_input(const Batch *batch, const char *output, Error *err);
