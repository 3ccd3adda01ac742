// Loads an operator's operands for successive inputs. A file is cached, and reloaded only if an
// input requires different read options.
#pragma once

#include "pipeline/input/operand_context.h"

// Loads the operands, matches them with `input`, and sets context->state->loaded. If the second
// operand consists of channels of `input`, this also applies --channel to `input`.
bool operands_load(const Operands *operands, const OperandContext *context, Dataset *input,
                   Error *err);
// Returns whether the second operand consists of channels of the input.
bool operands_split_input_channels(const Operands *operands);
