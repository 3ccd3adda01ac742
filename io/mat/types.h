// The mapping between MATLAB's classes and stored types, and dtypes.
#pragma once

#include <matio.h>

#include "core/data/array/dtype.h"

// The MATLAB class and stored type of a real element or a complex component.
typedef struct {
    enum matio_classes class_type;
    enum matio_types data_type;
} MatType;

MatType mat_get_type(DType dtype);
// Sets `dtype` to the real type of `class_type`. Returns false if the class is not numeric.
bool mat_get_class_dtype(int class_type, DType *dtype);
// Returns the size in bytes of a number or code unit of `data_type`; 0 for any other type.
int mat_get_type_size(uint32_t data_type);
