// Conversion between an Array (C order, channels first) and a MATLAB variable (column-major,
// channels last, with separate real and imaginary components).
#pragma once

#include <jansson.h>

#include "core/data/array/array.h"

// The key in `meta` of an object that gives the MatOrder of each array.
#define MAT_AXES_KEY "mat_axes"

// The variable is numpy.transpose(array, axes).
typedef struct {
    int ndim;
    int axes[MAX_DIMS];
} MatOrder;

// The array's last `dims` axes come first, in order, and the others follow from last to first.
MatOrder order_make_batch_last(int ndim, int dims);

json_t *order_to_json(const MatOrder *order);
// Returns false unless `list` is a permutation.
bool order_from_json(const json_t *list, MatOrder *order);

// Computes the array's `shape` from the variable's `sizes`. Returns false if the variable has more
// axes than `order`.
bool order_get_array_shape(const MatOrder *order, const Shape *sizes, Shape *shape);

// A variable's values. components[1] is nullptr unless they are complex.
typedef struct {
    MatOrder order;
    void *components[2];
} ColumnMajorData;

void columns_write_chunk(const ColumnMajorData *columns, const Array *array, const Chunk *chunk);
void columns_copy_to_array(const ColumnMajorData *columns, Array *array);
