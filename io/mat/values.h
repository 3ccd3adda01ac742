// Conversion of a variable's values to gsig's representation.
#pragma once

#include "io/mat/file.h"
#include "io/mat/order.h"

// Returns nullptr for a supported numeric array, and otherwise a description such as "a cell
// array".
const char *variable_get_unsupported_reason(const Variable *variable);
// `variable` must be supported. Complex integers widen to floating point.
DType variable_get_dtype(const Variable *variable);

// Fills an array whose dtype and shape are set.
bool variable_load(const MatFile *file, const Variable *variable, const MatOrder *order,
                   Array *array, Error *err);
// Returns a char variable as text for a JSON parser, or nullptr on failure. The caller frees it
// with memory_free.
char *variable_read_text(const MatFile *file, const Variable *variable, Error *err);
