// An operand with missing values, as the three arrays whose correlations give the Pearson
// coefficient.
#pragma once

#include "core/device_memory.h"

typedef enum { MASKED_VALUES, MASKED_SQUARES, MASKED_VALIDITY, MASKED_ARRAY_COUNT } MaskedArrayKind;

// The arrays are float64, with 0 at missing values. The values have their plane's mean subtracted.
typedef struct {
    Array arrays[MASKED_ARRAY_COUNT];
    const void *at[MASKED_ARRAY_COUNT]; // on the device
    bool has_missing_values;
} MaskedOperand;

// `array` must be loaded and real, with `plane_count` planes. The caller must call
// masked_operand_free, even on failure.
bool masked_operand_make(MaskedOperand *self, const Array *array, int64_t plane_count,
                         Device device, Error *err);
void masked_operand_free(MaskedOperand *self);
