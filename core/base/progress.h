// The progress of this thread's call, which goes to its progress callback, and cancellation.
#pragma once

#include <stdint.h>

#include "core/base/error.h"

// Invokes the progress callback. Fails with ERROR_CANCELLED once that has asked to stop the call.
[[nodiscard]] bool progress_check(Error *err);

// Switches the call's progress to count inputs. Loop counters are then ignored.
void progress_begin_batch(int64_t input_count);
// `counts_for_rate` is false for an input that needed no work, such as one that --resume skips.
void progress_finish_input(bool counts_for_rate);

// Counts one long loop of a single job, and must be closed in the call that opened it. Only the
// outermost loop is reported. Any other gets nullptr, as all do if there is no callback, and the
// functions below ignore nullptr.
typedef struct ProgressCounter ProgressCounter;

// `total` is negative if it is unknown. `unit` is a plural, in a string literal.
ProgressCounter *progress_open(int64_t total, const char *unit);
// Declares the next `count` units as one step, which progress_open_nested may subdivide.
void progress_begin_step(ProgressCounter *counter, int64_t count);
// Returns nullptr unless this thread has called progress_begin_step. `total` is in any unit.
ProgressCounter *progress_open_nested(int64_t total);
// Safe on any thread, bound or not. It invokes the callback, unless another thread is in it.
void progress_add(ProgressCounter *counter, int64_t count);
// Whether the call is cancelled. A parallel loop may then skip work, if progress_check follows it.
bool progress_is_cancelled(const ProgressCounter *counter);
void progress_close(ProgressCounter *counter);
