// The inputs of a run: named files, the files in named directories, and those in --files-from.
#pragma once

#include <limits.h>

#include "pipeline/options/pipeline.h"

typedef struct {
    char text[PATH_MAX];
} Path;

bool is_directory_path(const char *path);

// Offsets into InputList.text, so that each directory path is stored once.
typedef struct {
    uint32_t directory; // empty, or ending in a slash
    uint32_t name; // The path relative to the given directory, or the basename of a named file.
    bool is_from_directory; // False for a file that was named explicitly.
} InputEntry;

typedef struct {
    InputEntry *entries; // in natural order
    int64_t count, capacity;
    char *text;
    int64_t text_length, text_capacity;
    bool is_batch; // Whether the command line specifies a batch, even of one file.
} InputList;

// Fills the zeroed `list`, and warns with the number of skipped files. Does not descend into
// `output_directory`, which may be nullptr. The caller frees `list`, even after a failure.
bool inputs_collect(InputList *list, const Pipeline *pipeline, const char *output_directory,
                    Error *err);
void inputs_free(InputList *list);

// Returns whether the pipeline has several inputs, a directory or --files-from.
bool pipeline_is_batch(const Pipeline *pipeline);

Path inputs_get_path(const InputList *list, int64_t index);
// Returns the entry's name, and sets `*length` to exclude its extension. This stem replaces {} in
// -o.
const char *inputs_get_stem(const InputList *list, int64_t index, int *length);
// Returns the index of the input after `index`, or -1. The successor of a file found in a directory
// must be in the same directory.
int64_t inputs_get_next(const InputList *list, int64_t index);
