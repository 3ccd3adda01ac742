#include "core/data/array/broadcast.h"

#include <stddef.h>

Axes broadcast_axes(const Array *operand, const Shape *result, int dims) {
    Axes axes = operand->axes;
    const Axis added = {.role =
                            axes_get_family(&axes) == FAMILY_UNNAMED ? ROLE_NONE : ROLE_CHANNEL};
    while (axes.ndim < result->ndim)
        axes_insert(&axes, 0, added);
    for (int reverse_index = dims; reverse_index < result->ndim; reverse_index++)
        if (shape_get_size_from_end(&operand->shape, reverse_index) !=
            shape_get_size_from_end(result, reverse_index)) {
            axes.items[axes.ndim - 1 - reverse_index] = added;
            axes.values.labels = nullptr;
        }
    return axes;
}

bool broadcast_batches(const Shape *a, int a_dims, const Shape *b, int b_dims,
                       BatchShapes *batches) {
    const int ndim = (int)max64(a->ndim - a_dims, b->ndim - b_dims);
    *batches = (BatchShapes){.a.ndim = ndim, .b.ndim = ndim, .result.ndim = ndim};
    for (int reverse_index = 0, axis = ndim - 1; axis >= 0; reverse_index++, axis--) {
        batches->result.size[axis] = batches->a.size[axis] =
            shape_get_size_from_end(a, a_dims + reverse_index);
        batches->b.size[axis] = shape_get_size_from_end(b, b_dims + reverse_index);
        if (!broadcast_size(&batches->result.size[axis], batches->b.size[axis]))
            return false;
    }
    return true;
}
