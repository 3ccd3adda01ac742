// Implements --with next, pairs and first within one input, by pairing its frames, segments or
// channels.
#pragma once

#include "pipeline/options/operands.h"

// Reduces `input` to operand A, and materializes B in the empty `second_operand`. Unless
// `accepts_any_array` is set, the paired axis must precede the operator's `dims` working axes; 0
// selects the default count.
bool pair_leading_axis(const OperandRequest *request, bool accepts_any_array, int dims,
                       Dataset *input, Dataset *second_operand, Error *err);
