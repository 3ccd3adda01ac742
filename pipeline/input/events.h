// Loads the events at which the cut operator extracts segments.
#pragma once

#include "pipeline/input/operand_context.h"

// Sets context->state->events to the events of `input`. A table that several inputs share is read
// once.
[[nodiscard]] bool events_load_table(const Operands *operands, const OperandContext *context,
                                     const Dataset *input, Error *err);

// Like annotations_get_for_file, but shifts the events of another recording to count from the start
// of `dataset`, if both declare a start time and --t0 is not given.
json_t *events_select_rows(json_t *table, const char *input_path, const Settings *settings,
                           const Dataset *dataset);
