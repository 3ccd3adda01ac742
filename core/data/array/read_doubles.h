// Reads ranges of a host array as doubles.
#pragma once

#include <math.h>

#include "core/data/array/array.h"

static inline void array_read_doubles(const Array *array, int64_t first, int64_t count,
                                      double *values) {
    const char *elements = (const char *)array->data + first * dtype_get_size(array->dtype);
    dtype_convert(values, DTYPE_F64, elements, array->dtype, count);
}

// The number of doubles to convert at a time, which fits on the stack and in the L1 cache.
enum { READ_CHUNK_SIZE = 512 };

// Like array_read_doubles, for up to READ_CHUNK_SIZE elements. Complex elements give their
// magnitudes, and real ones keep their signs.
static inline void array_read_magnitudes(const Array *array, int64_t first, int64_t count,
                                         double *values) {
    if (!dtype_is_complex(array->dtype)) {
        array_read_doubles(array, first, count, values);
        return;
    }
    double components[READ_CHUNK_SIZE][2];
    const char *elements = (const char *)array->data + first * dtype_get_size(array->dtype);
    dtype_convert(components, DTYPE_C128, elements, array->dtype, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = hypot(components[i][0], components[i][1]);
}
