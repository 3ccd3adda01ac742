#include "core/data/array/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"

static Shape remove_last_axis(Shape shape) {
    shape.ndim -= shape.ndim > 0;
    return shape;
}

int64_t shape_get_row_count(const Shape *shape) {
    const Shape row_shape = remove_last_axis(*shape);
    return shape_get_element_count(&row_shape);
}

int64_t shape_get_element_count(const Shape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->ndim; axis++)
        count = multiply_sizes(count, shape->size[axis]);
    return count;
}

int64_t shape_get_last_size(const Shape *shape) {
    return shape->ndim ? shape->size[shape->ndim - 1] : 1;
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->ndim == b->ndim && memcmp(a->size, b->size, a->ndim * sizeof a->size[0]) == 0;
}

ShapeText format_shape(const Shape *shape) {
    ShapeText out = {"("};
    int length = 1;
    for (int axis = 0; axis < shape->ndim; axis++)
        length += snprintf(out.text + length, sizeof out.text - length,
                           shape->size[axis] < 0 ? "%s?" : "%s%" PRId64, axis ? ", " : "",
                           shape->size[axis]);
    snprintf(out.text + length, sizeof out.text - length, shape->ndim == 1 ? ",)" : ")");
    return out;
}

ShapeText format_element_index(const Shape *shape, int64_t element) {
    Shape index = *shape;
    for (int axis = shape->ndim - 1; axis >= 0; element /= shape->size[axis--])
        index.size[axis] = element % shape->size[axis];
    return format_shape(&index);
}

Box box_from_range(const Shape *array_shape, int64_t first, int64_t max_count) {
    Box box = {.shape.ndim = array_shape->ndim};
    bool is_contiguous = true; // the axes visited so far are fully covered
    for (int axis = array_shape->ndim - 1; axis >= 0; first /= array_shape->size[axis--]) {
        box.first[axis] = first % array_shape->size[axis];
        box.shape.size[axis] =
            is_contiguous ? min64(max_count, array_shape->size[axis] - box.first[axis]) : 1;
        is_contiguous &= box.shape.size[axis] == array_shape->size[axis];
        max_count /= array_shape->size[axis];
    }
    return box;
}

int64_t box_get_element_index(const Box *box, const Shape *array_shape, int64_t element) {
    int64_t index = 0, stride = 1;
    for (int axis = array_shape->ndim - 1; axis >= 0; stride *= array_shape->size[axis--]) {
        index += (box->first[axis] + element % box->shape.size[axis]) * stride;
        element /= box->shape.size[axis];
    }
    return index;
}

int64_t box_get_run_length(const Box *box, const Shape *array_shape) {
    int64_t run_length = 1;
    for (int axis = array_shape->ndim - 1; axis >= 0; axis--) {
        run_length *= box->shape.size[axis];
        if (box->shape.size[axis] < array_shape->size[axis])
            break;
    }
    return run_length;
}

int64_t box_get_row(const Box *box, const Shape *array_shape, int64_t row) {
    const Shape row_shape = remove_last_axis(*array_shape);
    return box_get_element_index(box, &row_shape, row);
}

bool box_is_consecutive(const Box *box, const Shape *array_shape) {
    return box_get_run_length(box, array_shape) == shape_get_element_count(&box->shape);
}

Box box_intersect(const Box *a, const Box *b) {
    Box common = *a;
    for (int axis = 0; axis < a->shape.ndim; axis++) {
        const int64_t end =
            min64(a->first[axis] + a->shape.size[axis], b->first[axis] + b->shape.size[axis]);
        common.first[axis] = max64(a->first[axis], b->first[axis]);
        common.shape.size[axis] = max64(0, end - common.first[axis]);
    }
    return common;
}

Box box_make_relative(const Box *box, const Box *origin) {
    Box relative = *box;
    for (int axis = 0; axis < box->shape.ndim; axis++)
        relative.first[axis] -= origin->first[axis];
    return relative;
}

Box box_from_columns(const Shape *array_shape, int64_t first, int64_t count) {
    Box box = {.shape = *array_shape};
    if (array_shape->ndim > 0) {
        box.first[array_shape->ndim - 1] = first;
        box.shape.size[array_shape->ndim - 1] = count;
    }
    return box;
}

void box_clip_to_length(Box *box, const Shape *array_shape) {
    const int last = array_shape->ndim - 1;
    if (last >= 0 && array_shape->size[last] != UNKNOWN_LENGTH)
        box->shape.size[last] =
            max64(0, min64(box->shape.size[last], array_shape->size[last] - box->first[last]));
}

Region2D box_get_region2d(const Box *box, const Shape *array_shape, int64_t element) {
    const Shape row_shape = remove_last_axis(*array_shape);
    const int64_t column_count = shape_get_last_size(&box->shape);
    return (Region2D){.first_row = box_get_row(box, array_shape, element / column_count),
                      .row_count = box_get_run_length(box, &row_shape),
                      .first_column = array_shape->ndim > 0 ? box->first[row_shape.ndim] : 0,
                      .column_count = column_count};
}

Box region2d_get_box(const Region2D *region, const Shape *array_shape, int64_t row) {
    const Shape row_shape = remove_last_axis(*array_shape);
    Box box = box_from_range(&row_shape, region->first_row + row, region->row_count - row);
    box.shape.ndim = array_shape->ndim;
    box.first[row_shape.ndim] = region->first_column;
    box.shape.size[row_shape.ndim] = region->column_count;
    return box;
}
