#include "pipeline/input/leading_axis.h"

#include <inttypes.h>

#include "core/data/array/gather.h"
#include "core/data/dataset/auxiliary_arrays.h"
#include "core/ops/cut/cut.h"

// Prefers the frame axis of a movie to its channel axis.
static int find_leading_axis(const Axes *axes) {
    const int time = axes_find(axes, ROLE_TIME);
    return time >= 0 && axes_get_family(axes) == FAMILY_SPACE ? time : 0;
}

// Selects `count` elements of axis `axis_index`, from index `first` with stride `step`.
static View make_strided_view(const Shape *shape, int axis_index, int64_t first, int64_t step,
                              int64_t count) {
    View view = view_from_offset(first * shape_get_stride(shape, axis_index));
    for (int axis = shape->ndim - 1; axis >= 0; axis--)
        view_add_axis(&view, axis == axis_index ? count : shape->size[axis],
                      shape_get_stride(shape, axis) * (axis == axis_index ? step : 1), &(Error){});
    return view;
}

static bool select_first_operand(Dataset *input, int axis_index, int64_t step, int64_t count,
                                 Error *err) {
    Array *array = dataset_get_main(input);
    Axis *axis = &array->axes.items[axis_index];
    if (step == 1)
        return cut_dataset(
            &(AxisSelectorList){{make_index_selector(&array->axes, axis_index, 0, count)}, 1},
            input, err);
    const View view = make_strided_view(&array->shape, axis_index, 0, step, count);
    Shape shape = array->shape;
    shape.size[axis_index] = count;
    if (axis->positions == COORDINATES_UNIFORM)
        axis_resample(axis, 0, (double)step);
    else
        *axis = (Axis){.role = axis->role};
    const bool ok = array_rearrange(array, &view, shape, err);
    dataset_drop_unrelated_arrays(input);
    return ok;
}

bool pair_leading_axis(const OperandRequest *request, bool accepts_any_array, int dims,
                       Dataset *input, Dataset *second_operand, Error *err) {
    if (dataset_has_subbands(input) || !dataset_load_stream(input, err))
        return dataset_has_subbands(input) && dataset_require_plain(input, err);
    dataset_drop_unrelated_arrays(input);
    dataset_clear_transform(input);
    Array *array = dataset_get_main(input);
    const int axis_index = find_leading_axis(&array->axes), ndim = array->shape.ndim;
    const int working_dims = accepts_any_array ? 0
                             : dims ? dims
                                    : (int)min64(2, axes_count_operation_dims(&array->axes));
    const int64_t size = ndim > working_dims ? array->shape.size[axis_index] : 0;
    const Origin origin = request->origin;
    if (size < 2)
        return fail_usage(err,
                          "--with %s needs two inputs or more, such as a directory of frames, or "
                          "one input that has several frames or channels",
                          request->text);
    if (origin == ORIGIN_PAIRS && size % 2)
        return fail(err, "the last of its %" PRId64 " has no partner; cut it away for --with pairs",
                    size);

    Axis *axis = &array->axes.items[axis_index];
    if (!accepts_any_array &&
        (axis->role == ROLE_NONE || role_get_family(axis->role) == FAMILY_SPACE))
        *axis = (Axis){.role = ROLE_CHANNEL};
    const int64_t step = origin == ORIGIN_PAIRS ? 2 : 1;
    const int64_t count = origin == ORIGIN_FIRST ? 1 : origin == ORIGIN_PAIRS ? size / 2 : size - 1;
    const View view =
        make_strided_view(&array->shape, axis_index, origin != ORIGIN_FIRST, step, count);
    Array *other = dataset_add(second_operand, array->name, array->dtype, array->shape, err);
    if (!other)
        return false;
    other->shape.size[axis_index] = count;
    other->has_missing_values = array->has_missing_values;
    second_operand->labels = json_incref(input->labels), second_operand->source = input->source;
    if (!array_gather(array, &view, other, err) || !array_load(other, err) ||
        (origin != ORIGIN_FIRST && !select_first_operand(input, axis_index, step, count, err)))
        return false;
    // The operands pair by index, regardless of their original coordinates.
    other->axes = dataset_get_main(input)->axes;
    for (axis = other->axes.items; axis < other->axes.items + ndim; axis++)
        axis->positions = COORDINATES_UNIFORM;
    return true;
}
