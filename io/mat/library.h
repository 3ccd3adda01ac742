// matio is loaded on first use, because loading it and HDF5 takes longer than a short run.
#pragma once

#include <matio.h>

#include "core/base/library.h"

// clang-format off
#define MATIO_FUNCTIONS(X) \
    X(Mat_LogInitFunc) X(Mat_Open) X(Mat_CreateVer) X(Mat_Close) X(Mat_VarReadNextInfo) \
    X(Mat_VarReadDataAll) X(Mat_VarCreate) X(Mat_VarWrite) X(Mat_VarFree)
// clang-format on

typedef struct {
    MATIO_FUNCTIONS(FUNCTION_MEMBER)
} Matio;

// Valid after matio_load succeeds.
extern Matio matio;

bool matio_load(Error *err);
// Returns whether matio has logged an error on this thread since the last call, and clears the
// flag.
bool matio_poll_error(void);
