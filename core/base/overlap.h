// Overlaps writing one part of a result with producing the next.
#pragma once

#include "core/base/error.h"

typedef struct {
    bool (*run)(void *state, Error *err);
    void *state;
} OverlapTask;

// Runs `write` on a new thread, with this thread's OpenMP thread count, and `produce` on this
// thread. Returns when both have finished. If both fail, `err` is the error of `write`.
bool run_overlapped(OverlapTask write, OverlapTask produce, Error *err);
