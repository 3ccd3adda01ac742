// Marks the masked or transparent elements of an operand as missing.
#pragma once

#include "pipeline/input/operand_context.h"
#include "pipeline/match/types.h"

// Converts a colour image to luma, unless the options select its channels. With
// `masks_transparency`, transparent pixels become missing. Otherwise they become 0 if the image is
// an operand, which a non-null `name` indicates.
bool convert_colors_to_luma(const char *name, const Settings *settings, bool masks_transparency,
                            Dataset *dataset, Error *err);

// The second operand, converted to the layout of the input.
typedef struct {
    Array *array; // The array that owns the elements.
    const Match *match;
} MaskedOperand;

// Matches --mask with `input`, and applies it to each of `input` and `second_operand` that has its
// size. `second_operand` may be nullptr.
[[nodiscard]] bool apply_operand_mask(const Operands *operands, const OperandContext *context,
                                      int dims, Dataset *input, const MaskedOperand *second_operand,
                                      Error *err);
