// A variable of a MAT file, as its header describes it.
#pragma once

#include "core/data/array/array.h"

typedef struct {
    char name[MAX_NAME];
    int class_type;
    bool is_complex, is_logical;
    bool has_too_many_axes;
    bool is_field; // a struct field, whose name is a path such as bearing.gs
    Shape shape;   // as MATLAB's size() gives it
    // The remaining members apply only before version 7.3.
    int64_t offset, bytes; // the variable's extent in the file
    bool is_compressed;
    int struct_fd; // for a field: the file with the inflated struct, to which `offset` refers
    int64_t values_offset; // from the start of the inflated variable
} Variable;
