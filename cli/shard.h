// --shard auto: detects this process's shard of a batch from its launcher's environment variables.
#pragma once

#include <gsig.h>

typedef struct {
    int64_t index, count; // `index` is zero-based.
    int local_rank;       // The rank among the processes on this node; -1 if unknown.
} Shard;

[[nodiscard]] bool shard_detect(Shard *shard, GsigError *error);
// Sets the "shard" option of `pipeline` and the "local-rank" option of `context`.
[[nodiscard]] bool shard_apply(const Shard *shard, GsigContext *context, GsigPipeline *pipeline,
                               GsigError *error);
