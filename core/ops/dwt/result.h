// The ResultKind that describes the arrays of a DWT.
#pragma once

#include "core/data/dataset/dataset.h"

extern const ResultKind dwt_result;
