#include "core/data/array/view.h"

View view_from_offset(int64_t first) {
    return (View){.ndim = 1, .indexed_axis = -1, .size = {1}, .stride = {1}, .first = first};
}

static bool append_axis(View *view, int64_t size, int64_t stride, Error *err) {
    if (view->ndim == 1 && view->size[0] == 1) {
        view->size[0] = size, view->stride[0] = stride;
        return true;
    }
    if (view->ndim == MAX_DIMS)
        return fail(err, "this needs more than %d axes; do it in two steps", MAX_DIMS);
    view->inverse[view->ndim - 1] = UINT64_MAX / (uint64_t)max64(1, view->size[view->ndim - 1]);
    view->size[view->ndim] = size, view->stride[view->ndim++] = stride;
    return true;
}

bool view_add_axis(View *view, int64_t size, int64_t stride, Error *err) {
    const int last = view->ndim - 1;
    if (size != 1 &&
        (last == view->indexed_axis || stride != view->stride[last] * view->size[last]))
        return append_axis(view, size, stride, err);
    view->size[last] *= size;
    return true;
}

bool view_add_indexed_axis(View *view, const int64_t *indices, int64_t count, int64_t stride,
                           Error *err) {
    if (count == 1) {
        view->first += indices[0] * stride;
        return true;
    }
    const bool ok = append_axis(view, count, stride, err);
    view->indexed_axis = view->ndim - 1, view->indices = indices;
    return ok;
}

int64_t shape_get_stride(const Shape *shape, int axis) {
    int64_t stride = 1;
    while (++axis < shape->ndim)
        stride *= shape->size[axis];
    return stride;
}

View view_from_box(const Box *box, const Shape *array_shape) {
    View view = view_from_offset(0);
    for (int axis = array_shape->ndim - 1; axis >= 0; axis--) {
        view.first += box->first[axis] * shape_get_stride(array_shape, axis);
        view_add_axis(&view, box->shape.size[axis], shape_get_stride(array_shape, axis),
                      &(Error){});
    }
    return view;
}

View view_select_columns(const View *view, int64_t width, int64_t first, int64_t count) {
    if (count == width)
        return *view;
    Error ignored_error; // cannot fail: `width` is the size of an axis, so no axis is added
    View selected = view_from_offset(view->first + first * view->stride[0]);
    view_add_axis(&selected, count, view->stride[0], &ignored_error);
    view_add_axis(&selected, view->size[0] / width, view->stride[0] * width, &ignored_error);
    for (int axis = 1; axis < view->ndim; axis++)
        if (axis == view->indexed_axis)
            view_add_indexed_axis(&selected, view->indices, view->size[axis], view->stride[axis],
                                  &ignored_error);
        else
            view_add_axis(&selected, view->size[axis], view->stride[axis], &ignored_error);
    return selected;
}

View view_broadcast(const Shape *result, const Shape *operand) {
    View view = view_from_offset(0);
    for (int axis = result->ndim - 1; axis >= 0; axis--)
        view_add_axis(&view, result->size[axis],
                      operand->size[axis] > 1 ? shape_get_stride(operand, axis) : 0, &(Error){});
    return view;
}

View view_from_axis(const Shape *result, int axis) {
    Shape line = *result;
    for (int other = 0; other < line.ndim; other++)
        line.size[other] = other == axis ? line.size[other] : 1;
    return view_broadcast(result, &line);
}
