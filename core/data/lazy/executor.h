// Runs a local operator, untiled or in tiles. Each function replaces `array` with the operator's
// output, and takes ownership of the operator even if it fails.
#pragma once

#include "core/data/lazy/local.h"

// Makes the output lazy. Each region of it is computed when it is read, in tiles that fit the
// memory that is then available.
[[nodiscard]] bool executor_attach(LocalOperator *local, Array *array, Error *err);
// Computes the output now, as one tile.
[[nodiscard]] bool executor_run_untiled(LocalOperator *local, Array *array, Error *err);
// Chooses between those two for an operator with no halo.
[[nodiscard]] bool executor_map(LocalOperator *local, Array *array, Error *err);
