// The ridges stage: the strongest smooth paths through a time-frequency array.
#pragma once

#include "core/context.h"
#include "core/data/dataset/dataset.h"

extern const ResultKind ridges_result;

typedef struct {
    int count;
    double penalty;
} RidgesParams;

// Replaces `dataset` with the table [channel,]ridge,time,freq,value. For plot output the arrays are
// unchanged, and the table's rows become marks of the source.
bool ridges_run(const RidgesParams *params, Dataset *dataset, const Context *context, Error *err);
