// Element access for a floating-point array whose precision is known only at run time. In a complex
// array, `index` counts real and imaginary components.
#pragma once

#include "core/data/array/dtype.h"

static inline double real_get(const void *data, Precision precision, int64_t index) {
    return precision == PRECISION_DOUBLE ? ((const double *)data)[index]
                                         : ((const float *)data)[index];
}

static inline void real_set(void *data, Precision precision, int64_t index, double value) {
    if (precision == PRECISION_DOUBLE)
        ((double *)data)[index] = value;
    else
        ((float *)data)[index] = (float)value;
}
