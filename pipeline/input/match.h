// Matches a command's loaded operand with its input, through dataset_match.
#pragma once

#include "pipeline/input/operand_context.h"

// Matches cached operand `index` of context->state with `input`, and sets the `array` and `offsets`
// of the loaded operand, whose `name` must be set. `dims` is the number of working axes. `input`
// may gain axes, be cropped or masked, or receive the operand's sample rate.
[[nodiscard]] bool operand_match(const Operands *operands, int index, const OperandContext *context,
                                 int dims, Dataset *input, Error *err);
