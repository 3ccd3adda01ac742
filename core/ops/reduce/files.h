// A reduction over the inputs of a batch, which arrive one at a time, on the host.
#pragma once

#include "core/ops/reduce/reduce.h"

// Returns the index of the first step that names the axis `file`, or -1.
int reduce_find_file_step(const ReduceParams *params);
// Return the steps that apply to each input before that step, and to its result after it.
ReduceParams reduce_get_steps_before_files(const ReduceParams *params);
ReduceParams reduce_get_steps_after_files(const ReduceParams *params);

// The caller sets `step`, and zeroes the rest.
typedef struct {
    ReduceStep step;
    Dataset first;     // the first input, which gives the result its axes
    Dataset *others;   // (count - 1): the other inputs, for a median only
    Reducer *reducers; // (first.count): for any other statistic
    int64_t count;
} FileReduction;

// Prepares and loads one input's result, on the thread that computed it.
bool file_reduction_prepare(const ReduceStep *step, Dataset *dataset, const Context *context,
                            Error *err);
// Whether the statistic applies to that array of the dataset.
bool file_reduction_applies_to(const Dataset *dataset, const Array *array);
// Fails if its shape or its kinds of arrays differ from the first input's. The caller has matched
// its axes and units with that input.
[[nodiscard]] bool file_reduction_validate(const FileReduction *self, const Dataset *dataset,
                                           Error *err);
// May take ownership of the contents of `dataset`. `input_index` is zero-based, and also counts
// failed inputs.
bool file_reduction_add(FileReduction *self, Dataset *dataset, int64_t input_index, Error *err);
// Requires at least one input.
bool file_reduction_finish(FileReduction *self, Dataset *result, Error *err);
void file_reduction_free(FileReduction *self);
