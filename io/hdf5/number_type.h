#pragma once

#include "core/data/array/array.h"

// The shape and type of a numeric dataset. A compound of (r, i) or (real, imag) is complex, and
// `component_dtype` is then the type of each member, which may be an integer.
typedef struct {
    Shape shape;
    DType component_dtype;
    bool is_complex;
} Hdf5NumericInfo;

// Returns the dtype that the dataset is read as.
DType hdf5_get_dtype(const Hdf5NumericInfo *numeric_info);
