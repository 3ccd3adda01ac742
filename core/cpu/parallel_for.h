// A parallel loop with a fast path for one thread.
#pragma once

#include <stdint.h>

typedef void LoopBody(const void *state, int64_t index, int thread_index);

// Calls `body` for each index in [0, count). A `thread_count` of 1 avoids OpenMP, because even a
// one-thread parallel region makes system calls that take longer than a small FFT.
void run_parallel_for(int thread_count, int64_t count, LoopBody *body, const void *state);
