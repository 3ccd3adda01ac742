// The part of a stage's plan that needs its input's header: operands, access and device.
#pragma once

#include "pipeline/run/run.h"

// The location of a stage's second operand, for the current input.
typedef struct {
    Path path;      // empty unless it is a file or a bound dataset
    Dataset staged; // empty unless it has been through the earlier stages
} SecondOperand;

// Loads the operands and matches them with the converted `dataset`, materializes it if the operator
// requires that, and sets context->device. It may move the contents of second->staged.
[[nodiscard]] bool resolve_stage(Run *run, const StagePlan *stage, SecondOperand *second,
                                 Dataset *dataset, Context *context, Error *err);
