// The registry of result kinds.
#pragma once

#include "core/data/dataset/dataset.h"

// Returns nullptr if no kind is called `name`.
const ResultKind *result_kind_find(const char *name);
