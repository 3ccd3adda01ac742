// Writes the result of a pipeline.
#pragma once

#include "pipeline/run/run.h"

// Writes `dataset` to `path` or to the job's part of a joined table, or moves it to the batch's
// result in memory.
bool result_write(Run *run, const char *path, Dataset *dataset, Error *err);
