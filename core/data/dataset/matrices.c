#include "core/data/dataset/matrices.h"

#include <stdio.h>

#include "core/base/numbers.h"
#include "core/data/array/broadcast.h"
#include "core/data/axes/sample_axis.h"

Shape shape_get_leading(const Shape *shape, int dims) {
    Shape leading = *shape;
    leading.ndim = (int)max64(0, shape->ndim - dims);
    return leading;
}

Axes make_batch_axes(int ndim, int batch_dims) {
    Axes axes = {.ndim = ndim};
    for (int axis = 0; axis < batch_dims; axis++)
        axes.items[axis].role = axis == batch_dims - 1 ? ROLE_CHANNEL : ROLE_NONE;
    return axes;
}

void dataset_mark_pages_last(Dataset *dataset) {
    dataset->source.header = dataset_adopt_json(dataset, json_pack("{sb}", "pages_last", true));
}

bool dataset_has_pages_last(const Dataset *dataset) {
    return dataset_get_main(dataset)->shape.ndim > 2 &&
           json_object_get(dataset->source.header, "pages_last");
}

bool require_rows_first(const Dataset *dataset, Error *err) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    if (axis_is_sample_axis(axes_get_from_end(axes, 0)) &&
        axes_get_from_end(axes, 1)->role == ROLE_CHANNEL)
        return fail(err, "it was read as signals, which turns a table's columns into rows; give "
                         "--dims 2 to the command that reads the file");
    return !dataset_has_pages_last(dataset) ||
           fail(err, "it has a MAT variable's own axes, with the pages last; give --dims 2 to the "
                     "command that reads the file");
}

bool require_matrices(const Dataset *dataset, const char *command, Error *err) {
    const Array *array = dataset_get_main(dataset);
    if (!require_rows_first(dataset, err))
        return false;
    if (array->shape.ndim < 2)
        return fail(err, "%s needs a matrix, and its shape is %s", command,
                    format_shape(&array->shape).text);
    return shape_get_size_from_end(&array->shape, 1) <= INT32_MAX ||
           fail(err, "it has more rows than LAPACK can count");
}

MatrixName format_matrix_name(const Shape *shape, int64_t plane) {
    const Shape batch = shape_get_leading(shape, 2);
    MatrixName name = {"the matrix"};
    if (shape_get_element_count(&batch) > 1)
        snprintf(name.text, sizeof name.text, "matrix %s of the batch",
                 format_element_index(&batch, plane).text);
    return name;
}
