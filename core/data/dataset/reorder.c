#include "core/data/dataset/reorder.h"

#include "core/base/numbers.h"
#include "core/data/array/gather.h"

// Axis i of the result is axis order[i]. False if nothing moves.
static bool choose_order(const Axes *axes, int order[MAX_DIMS]) {
    int count = 0;
    for (int is_batch = 1; is_batch >= 0; is_batch--)
        for (int axis = 0; axis < axes->ndim; axis++)
            if ((role_get_family(axes->items[axis].role) == FAMILY_BATCH) == is_batch)
                order[count++] = axis;

    bool is_permuted = false;
    Role next = ROLE_Z;
    for (int i = 0; i < count; i++) {
        if (role_get_family(axes->items[order[i]].role) == FAMILY_SPACE) {
            while (next < ROLE_X && axes_find(axes, next) < 0)
                next++;
            order[i] = axes_find(axes, next++);
        }
        is_permuted |= order[i] != i;
    }
    return is_permuted;
}

static bool has_same_roles(const Axes *a, const Axes *b) {
    for (int axis = 0; axis < a->ndim; axis++)
        if (a->items[axis].role != b->items[axis].role)
            return false;
    return true;
}

static bool transpose_dataset(Dataset *dataset, const int order[MAX_DIMS], Error *err) {
    if (!dataset_load_stream(dataset, err))
        return false;
    const Shape shape = dataset_get_main(dataset)->shape;
    const Axes axes = dataset_get_main(dataset)->axes;
    for (Array *array = dataset->arrays; array < dataset->arrays + dataset->count; array++)
        if (shape_equal(&array->shape, &shape) && has_same_roles(&array->axes, &axes) &&
            !array_transpose(array, order, err))
            return false;
    return true;
}

bool dataset_order_axes(Dataset *dataset, Error *err) {
    int order[MAX_DIMS] = {};
    return !choose_order(&dataset_get_main(dataset)->axes, order) ||
           transpose_dataset(dataset, order, err);
}

// Remembers the first order only, which is the input's.
static void record_axis_order(Dataset *dataset) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    AxisOrder *declared = &dataset->source.declared_order;
    if (declared->count > 0)
        return;
    declared->count = axes->ndim;
    for (int axis = 0; axis < axes->ndim; axis++)
        declared->roles[axis] = axes->items[axis].role;
}

// The first `leading_count` axes become the last.
static bool rotate_axes(Dataset *dataset, int leading_count, Error *err) {
    const int ndim = dataset_get_main(dataset)->axes.ndim;
    if (leading_count == 0 || leading_count == ndim)
        return true;
    int order[MAX_DIMS] = {};
    for (int axis = 0; axis < ndim; axis++)
        order[axis] = (axis + leading_count) % ndim;
    record_axis_order(dataset);
    return transpose_dataset(dataset, order, err);
}

bool dataset_move_plane_last(Dataset *dataset, Error *err) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const int y_index = axes_find(axes, ROLE_Y);
    const int x_index = axes_find(axes, ROLE_X);
    if (y_index < 0 || x_index < 0 || axes_get_family(axes) != FAMILY_UNNAMED)
        return true;
    return rotate_axes(dataset, (int)max64(y_index, x_index) + 1, err);
}

bool dataset_move_batch_first(Dataset *dataset, Error *err) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const bool has_time = axes_find(axes, ROLE_TIME) >= 0;
    int leading_count = axes->ndim;
    for (; leading_count > 0; leading_count--) {
        const AxisFamily family = role_get_family(axes->items[leading_count - 1].role);
        if (family != FAMILY_BATCH && !(family == FAMILY_UNNAMED && has_time))
            break;
    }
    return rotate_axes(dataset, leading_count, err);
}

bool dataset_move_time_last(Dataset *dataset, Error *err) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const int time_index = axes_find(axes, ROLE_TIME);
    if (time_index < 0 || time_index == axes->ndim - 1)
        return true;
    int order[MAX_DIMS] = {};
    for (int axis = 0; axis < axes->ndim - 1; axis++)
        order[axis] = axis + (axis >= time_index);
    order[axes->ndim - 1] = time_index;
    record_axis_order(dataset);
    return transpose_dataset(dataset, order, err);
}

bool dataset_move_time_before_space(Dataset *dataset, Error *err) {
    const Axes *axes = &dataset_get_main(dataset)->axes;
    const int time_index = axes_find(axes, ROLE_TIME);
    if (axes_find(axes, ROLE_Y) < 0 || axes_find(axes, ROLE_X) < 0)
        return true;
    int space_index = 0;
    while (role_get_family(axes->items[space_index].role) != FAMILY_SPACE)
        space_index++;
    if (time_index < space_index)
        return true;
    int order[MAX_DIMS] = {};
    for (int axis = 0; axis < axes->ndim; axis++)
        order[axis] = axis - (axis > space_index && axis <= time_index);
    order[space_index] = time_index;
    record_axis_order(dataset);
    return transpose_dataset(dataset, order, err);
}

// Matches the declared roles to the last axes, in order where a role repeats. Leading axes that a
// stage added stay in front. False if a role has no match.
static bool match_declared_order(const AxisOrder *declared, const Axes *axes, int order[MAX_DIMS]) {
    const int added_count = axes->ndim - declared->count;
    bool is_used[MAX_DIMS] = {};
    for (int axis = 0; axis < added_count; axis++)
        order[axis] = axis;
    for (int i = 0; i < declared->count; i++) {
        int axis = added_count;
        while (axis < axes->ndim && (is_used[axis] || axes->items[axis].role != declared->roles[i]))
            axis++;
        if (axis == axes->ndim)
            return false;
        is_used[axis] = true;
        order[added_count + i] = axis;
    }
    return true;
}

bool dataset_restore_axis_order(Dataset *dataset, Error *err) {
    const AxisOrder declared = dataset->source.declared_order;
    if (declared.count == 0 || dataset->transform)
        return true;
    dataset->source.declared_order = (AxisOrder){};
    const Axes *axes = &dataset_get_main(dataset)->axes;
    int order[MAX_DIMS] = {};
    if (dataset->column_count || axes->ndim < declared.count ||
        !match_declared_order(&declared, axes, order))
        return true;
    for (int axis = 0; axis < axes->ndim; axis++)
        if (order[axis] != axis)
            return transpose_dataset(dataset, order, err);
    return true;
}
