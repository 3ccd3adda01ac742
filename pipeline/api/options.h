// Public option lists, applied to the engine's Pipeline. The thread must be bound to a call.
#pragma once

#include <gsig.h>

#include "pipeline/options/pipeline.h"

// `stage` is a valid index, or GSIG_SHARED_OPTIONS.
GsigStatus options_set(Pipeline *pipeline, int stage, const char *name, const char *value,
                       GsigError *error);
// `options` may be nullptr.
GsigStatus options_set_list(Pipeline *pipeline, int stage, const GsigOptionValue *options,
                            GsigError *error);
