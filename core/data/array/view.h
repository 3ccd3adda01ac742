// Maps the flat indices of a result to offsets in a source array, for a slice, a transposition or a
// broadcast.
#pragma once

#include "core/base/numbers.h"
#include "core/data/array/array.h"

// Axes are ordered from fastest to slowest. Sizes and strides are in elements.
typedef struct {
    int ndim;
    int indexed_axis; // the axis on which index i maps to indices[i]; -1 for none
    int64_t size[MAX_DIMS], stride[MAX_DIMS];
    uint64_t inverse[MAX_DIMS]; // 2^64 / size, since a GPU divides slowly
    int64_t first;
    const int64_t *indices;
} View;

// Returns a view of the single element at offset `first`. view_add_axis extends it.
View view_from_offset(int64_t first);
// Appends a slower axis, or merges it with the last if they are contiguous. Fails beyond MAX_DIMS.
bool view_add_axis(View *view, int64_t size, int64_t stride, Error *err);
// Appends an axis that selects `indices`, which the view borrows. A view can have only one.
bool view_add_indexed_axis(View *view, const int64_t *indices, int64_t count, int64_t stride,
                           Error *err);
View view_from_box(const Box *box, const Shape *array_shape);
// `operand` must have the ndim of `result`, and each of its sizes must be equal or 1.
View view_broadcast(const Shape *result, const Shape *operand);
// Maps each element of `result` to its index along `axis`.
View view_from_axis(const Shape *result, int axis);
// Treats the result of `view` as a matrix of `width` columns, and selects `count` columns from
// `first`. The fastest axis must not be indexed.
View view_select_columns(const View *view, int64_t width, int64_t first, int64_t count);
// Returns the C-order stride of `axis`, in elements.
int64_t shape_get_stride(const Shape *shape, int axis);

PORTABLE bool view_is_consecutive(const View *view) {
    return view->ndim == 1 && view->stride[0] == 1 && view->indexed_axis < 0;
}

PORTABLE int64_t view_divide_index(const View *view, int axis, int64_t element) {
#ifdef __CUDA_ARCH__
    const int64_t estimate = (int64_t)__umul64hi(element, view->inverse[axis]);
    return estimate + (element - estimate * view->size[axis] >= view->size[axis]);
#else
    return element / view->size[axis];
#endif
}

PORTABLE int64_t view_get_offset(const View *view, int64_t element) {
    int64_t offset = view->first;
    for (int axis = 0; axis < view->ndim; axis++) {
        const int64_t quotient = axis + 1 < view->ndim ? view_divide_index(view, axis, element) : 0;
        const int64_t index = element - quotient * view->size[axis];
        offset += (axis == view->indexed_axis ? view->indices[index] : index) * view->stride[axis];
        element = quotient;
    }
    return offset;
}

// Returns how many elements, from `element` on, have a constant stride of stride[0].
PORTABLE int64_t view_get_run_length(const View *view, int64_t element) {
    if (view->indexed_axis == 0)
        return 1;
    return (view->ndim == 1 ? 1 : view_divide_index(view, 0, element) + 1) * view->size[0] -
           element;
}
