// Transposes a stage's input so that the stage's working axes are last.
#pragma once

#include "pipeline/options/pipeline.h"

// Transposes `dataset` for stage `index`, by the names of its axes. Fails if unnamed axes leave the
// stage's meaning ambiguous. dataset_restore_axis_order undoes the transposition.
[[nodiscard]] bool arrange_input(const Pipeline *pipeline, int index, Dataset *dataset, Error *err);
