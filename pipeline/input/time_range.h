// Resolves --start and --duration to a range of samples.
#pragma once

#include "pipeline/options/settings.h"

// Sets selection->first and selection->count. For a stream of unknown length, the range is
// validated when the stream ends.
bool time_range_resolve(const char *path, const Settings *settings, Dataset *dataset,
                        Selection *selection, Error *err);
