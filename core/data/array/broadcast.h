// NumPy's broadcasting rules, for the batch axes of two operands.
#pragma once

#include "core/base/numbers.h"
#include "core/data/array/array.h"

// Returns the size of the axis at `reverse_index` (0 is the last), or 1 if it is out of range.
static inline int64_t shape_get_size_from_end(const Shape *shape, int reverse_index) {
    return reverse_index < shape->ndim ? shape->size[shape->ndim - 1 - reverse_index] : 1;
}

// Sets `*common` to the broadcast of itself and `size`. Returns false if they are incompatible.
static inline bool broadcast_size(int64_t *common, int64_t size) {
    if (*common == 1)
        *common = size;
    return size == 1 || size == *common;
}

// Returns the plane of `operand` that maps to `plane` of `result`. Both must have the same ndim.
PORTABLE int64_t broadcast_get_operand_plane(const Shape *result, const Shape *operand,
                                             int64_t plane) {
    int64_t operand_plane = 0, stride = 1;
    for (int axis = operand->ndim - 1; axis >= 0; axis--) {
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no axis is empty
        operand_plane += plane % operand->size[axis] * stride;
        stride *= operand->size[axis];
        plane /= result->size[axis];
    }
    return operand_plane;
}

// Returns the axes of `operand` with the batch axes of `result`. An axis that is broadcast loses
// its labels and coordinates.
Axes broadcast_axes(const Array *operand, const Shape *result, int dims);

// The batch shapes of both operands, padded with leading ones to equal ndim, and of the result.
typedef struct {
    Shape a, b, result;
} BatchShapes;

// The batch shapes exclude the last `a_dims` and `b_dims` axes. Returns false if they are
// incompatible.
bool broadcast_batches(const Shape *a, int a_dims, const Shape *b, int b_dims,
                       BatchShapes *batches);
