// Describes a plan, for -v.
#pragma once

#include "pipeline/plan/plan.h"

// Logs one line for each stage.
void plan_explain(const Plan *plan);
