// The reduce stage: statistics over axes.
#pragma once

#include "core/ops/reduce/bands.h"
#include "core/ops/reduce/lines.h"
#include "core/ops/reduce/reducer.h"

enum { MAX_REDUCTION_COUNT = 8 };

typedef struct {
    Statistic statistic;
    const char *axes; // see grouping_parse
} ReduceStep;

typedef struct {
    ReduceStep steps[MAX_REDUCTION_COUNT];
    int count;
    Measure every; // the length of a bin; 0 to reduce entire axes
} ReduceParams;

bool reduce_run(const ReduceParams *params, Dataset *dataset, const Context *context, Error *err);

// The phases of one step, which files.h also uses.

// Converts `array` to the values that `statistic` is computed on. An ITC is then their mean.
bool reduce_prepare(Statistic statistic, Array *array, const Context *context, Error *err);
// Replaces `array`, which still has its original shape and axes, with the reducer's result.
bool reduce_store_result(Statistic statistic, const Grouping *grouping, bool is_binned,
                         Reducer *reducer, Dataset *dataset, Array *array, Error *err);
// Call after reduce_store_result on every value array. `main` is the original main array.
bool reduce_update_metadata(Statistic statistic, const Grouping *grouping, bool is_binned,
                            const Array *main, Dataset *dataset, Error *err);
