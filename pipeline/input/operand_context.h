// The job and the command that an operand is loaded for.
#pragma once

#include "pipeline/batch/inputs.h"
#include "pipeline/input/load.h"
#include "pipeline/options/operands.h"
#include "pipeline/options/settings.h"

typedef struct {
    const OperandRule *rule;
    OperandState *state;
    const char *command;
    const Settings *settings;
    InputSource input;
    const InputList *inputs;         // Used to find a kernel in a directory.
    int64_t index;                   // The index of `input` in `inputs`.
    const char *second_operand_path; // Empty if the second operand is not a file.
    // The second operand after the earlier stages, if any. Loading moves its contents.
    Dataset *staged;
} OperandContext;
