// Finds the operand file for an input in a directory of operands.
#pragma once

#include "pipeline/batch/inputs.h"

// Sets `path` to the file in `directory` with the name of input `index`, or else to the only file
// with its stem and another extension. Fails if there are none or several.
bool find_operand_in_directory(const char *directory, const InputList *inputs, int64_t index,
                               Path *path, Error *err);
