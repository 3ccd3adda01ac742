// --shard: the subset of a batch that this process runs.
#pragma once

#include "pipeline/options/option.h"

typedef struct {
    int64_t index, count; // `index` is zero-based. `count` is 0 if the option is not given.
    int local_rank;       // The rank among the processes on this node; -1 if unknown.
    bool is_detected;     // Whether --shard auto set the fields.
} Shard;

OptionParser parse_shard; // Shard: "I/N", with I from 1. The command resolves "auto" itself.
