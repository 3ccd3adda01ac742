// A reduction over the inputs of a batch.
#pragma once

#include "pipeline/options/operator.h"

extern const JoinHooks reduce_join_hooks;
