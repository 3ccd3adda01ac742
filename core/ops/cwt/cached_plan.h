// A CWT plan and its engine, cached and reused for all signals of one length.
#pragma once

#include "core/ops/cwt/engine.h"

typedef struct {
    CwtParams params;
    Context context;
    CwtPlan plan;
    CwtEngine *engine;
} CwtCachedPlan;

// Takes a matching plan from the cache, or creates one. Returns nullptr on failure. The caller
// returns it with cwt_cached_plan_release.
CwtCachedPlan *cwt_cached_plan_acquire(const CwtParams *params, const CwtRows *rows,
                                       int64_t sample_count, const Context *context, Error *err);
void cwt_cached_plan_release(CwtCachedPlan *cached);
