// The back-end interface of reductions. Every pointer is on the device.
#pragma once

#include "core/device_memory.h"
#include "core/ops/reduce/partial.h"

// The layout (outer, length, inner) of values that are reduced along the middle axis.
typedef struct {
    int64_t outer, length, inner;
} Lines;

typedef struct {
    Statistic statistic;
    const void *data;
    Lines lines;     // a length of 0 only finalizes the lines
    double position; // of the first element of each line
    // Unless a job is both first and last, each line has a partial in `state`, in partial_load's
    // layout.
    bool is_first, is_last;
    double *state;
    int64_t pitch;
    void *result; // (outer, inner)
    Precision result_precision;
    double *secondary; // (outer, inner), or nullptr
} Reduction;

// Merges `partial` with the state of line `index`, and stores the new state or the final result.
PORTABLE void reduction_finish(const Reduction *job, Statistic kind, int64_t index,
                               Partial partial) {
    if (!job->is_first)
        partial = partial_merge(kind, partial_load(kind, job->state + index, job->pitch), partial);
    if (!job->is_last) {
        partial_store(kind, job->state + index, job->pitch, partial);
        return;
    }
    const double result = kind == STATISTIC_SUM && job->statistic == STATISTIC_MEAN
                              ? partial_get_result(STATISTIC_MEAN, partial)
                              : partial_get_result(kind, partial);
    if (job->result_precision == PRECISION_DOUBLE)
        ((double *)job->result)[index] = result;
    else
        ((float *)job->result)[index] = (float)result;
    if ((kind == STATISTIC_STD || kind == STATISTIC_TREND) && job->secondary)
        job->secondary[index] = partial_get_secondary(kind, partial);
}

// `median` requires complete lines.
typedef struct {
    bool (*accumulate)(const Reduction *job, Scratch *scratch, Error *err);
    bool (*median)(const Reduction *job, Scratch *scratch, Error *err);
    // Optional: subtracts each line's mean in place and, if `scales_variance`, divides by its
    // standard deviation. If two separate passes would be faster, does nothing and clears
    // `is_done`.
    bool (*standardize)(void *data, Lines lines, bool scales_variance, bool *is_done, Error *err);
} ReduceKernels;

// `precision` is that of the input data.
const ReduceKernels *reduce_get_cpu_kernels(Precision precision);
const ReduceKernels *reduce_get_cuda_kernels(Precision precision);
