// Flush-to-zero control. Some processors are a hundred times slower on denormal numbers, such as
// the tail of a decay. Next to ordinary values they are far below the rounding error and can be
// flushed. They may also be the only data, so flushing is never enabled during file I/O.
#pragma once

#include "core/data/array/dtype.h"

// Samples 64 elements, and returns whether any is large enough to make denormals negligible.
bool are_denormals_negligible(const void *data, DType dtype, int64_t count);

// Sets the mode of the calling thread.
void denormals_set_thread_flush(bool is_enabled);
// Sets the mode of every thread in the calling thread's OpenMP team.
void denormals_set_team_flush(bool is_enabled);
