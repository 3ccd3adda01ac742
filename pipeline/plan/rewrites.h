// The planner's rewrites: specializations of particular stages that reduce computation or memory.
#pragma once

#include "pipeline/plan/plan.h"

typedef enum {
    REWRITE_ROUTING, // decides how inputs map to outputs, before the destination is chosen
    REWRITE_FUSION,  // needs the use of each stage's result
} RewritePhase;

void rewrites_apply(Plan *plan, RewritePhase phase);

// The name of the rewrite that has bit `index` of StagePlan.rewrites; nullptr after the last.
const char *rewrite_get_name(int index);
