// The ResultKind that describes the arrays of a CWT.
#pragma once

#include "core/data/dataset/dataset.h"

extern const ResultKind cwt_result;
