// Applies a Match to the elements of an array, on the host.
#include <string.h>

#include "core/data/array/gather.h"
#include "core/data/array/reals.h"
#include "core/data/axes/value_units.h"
#include "pipeline/match/match.h"

// Leading axes are omitted for MATCH_LAGS, because those operators broadcast them.
static bool is_omitted(const MatchRule *rule, const Array *expanded) {
    return rule->mode == MATCH_LAGS && expanded->shape.ndim == 0;
}

static void append_axis(Array *array, Axis axis, int64_t size) {
    array->axes.items[array->shape.ndim] = axis;
    array->shape.size[array->shape.ndim++] = size;
    array->axes.ndim = array->shape.ndim;
}

static Array remove_axes(const Array *array) {
    Array empty = *array;
    empty.shape = (Shape){};
    empty.axes = (Axes){.values = array->axes.values};
    return empty;
}

void match_expand_reference(const MatchRule *rule, const Match *match, Array *array) {
    if (match->ndim == array->shape.ndim)
        return;
    Array expanded = remove_axes(array);
    for (const AxisMatch *axis = match->axes; axis < match->axes + match->ndim; axis++) {
        const int index = axis->reference_axis;
        if (index >= 0) {
            append_axis(&expanded, array->axes.items[index], array->shape.size[index]);
        } else if (!is_omitted(rule, &expanded)) {
            const Role role = match->other.axes.items[axis->other_axis].role;
            append_axis(&expanded, (Axis){.role = role}, 1);
            if (role == ROLE_CHANNEL)
                expanded.axes.values.labels = nullptr;
        }
    }
    *array = expanded;
}

// Replaces the elements of `array` with a copy of those that `view` selects.
static bool gather_to_storage(const View *view, Shape shape, Array *array, Array *storage,
                              Error *err) {
    Array copy = *array;
    copy.shape = shape;
    if (!array_gather(array, view, &copy, err))
        return false;
    array_free(storage);
    *storage = copy;
    *array = copy;
    return true;
}

static bool select_indices(const AxisMatch *match, Array *array, Array *storage, Error *err) {
    View view = view_from_offset(0);
    Shape shape = array->shape;
    shape.size[match->other_axis] = match->index_count;
    for (int axis = shape.ndim - 1; axis >= 0; axis--) {
        const int64_t stride = shape_get_stride(&array->shape, axis);
        const bool ok =
            axis == match->other_axis
                ? view_add_indexed_axis(&view, match->indices, match->index_count, stride, err)
                : view_add_axis(&view, shape.size[axis], stride, err);
        if (!ok)
            return false;
    }
    return gather_to_storage(&view, shape, array, storage, err);
}

static Axis get_converted_axis(const Match *match, const AxisMatch *axis) {
    if (axis->indices || axis->is_reversed) {
        Axis converted = match->reference.axes.items[axis->reference_axis];
        converted.start = axis_get_coordinate(&converted, axis->offset);
        return converted;
    }
    return match->other.axes.items[axis->other_axis];
}

// Transposes and reverses axes, and inserts those that only the reference has.
static bool arrange_axes(const MatchRule *rule, const Match *match, Array *array, Array *storage,
                         Error *err) {
    Array arranged = remove_axes(array);
    for (const AxisMatch *axis = match->axes; axis < match->axes + match->ndim; axis++) {
        if (axis->other_axis >= 0)
            append_axis(&arranged, get_converted_axis(match, axis),
                        array->shape.size[axis->other_axis]);
        else if (!is_omitted(rule, &arranged))
            append_axis(&arranged,
                        (Axis){.role = match->reference.axes.items[axis->reference_axis].role}, 1);
    }
    View view = view_from_offset(0);
    for (int index = match->ndim - 1; index >= 0; index--) {
        const AxisMatch *axis = &match->axes[index];
        if (axis->other_axis < 0)
            continue;
        const int64_t size = array->shape.size[axis->other_axis];
        const int64_t stride = shape_get_stride(&array->shape, axis->other_axis);
        if (axis->is_reversed)
            view.first += (size - 1) * stride;
        if (!view_add_axis(&view, size, axis->is_reversed ? -stride : stride, err))
            return false;
    }
    if (!view_is_consecutive(&view) &&
        !gather_to_storage(&view, arranged.shape, array, storage, err))
        return false;
    array->shape = arranged.shape;
    array->axes = arranged.axes;
    return true;
}

static bool convert_unit(const char *unit, Array *array, Array *storage, Error *err) {
    const double ratio = value_unit_get_ratio(array->axes.values.unit, unit);
    if (ratio == 0 || ratio == 1)
        return true;
    Array scaled = array_get_layout(array);
    scaled.dtype = dtype_to_float(array->dtype);

    if (!array_alloc(&scaled, err))
        return false;
    dtype_convert(scaled.data, scaled.dtype, array->data, array->dtype,
                  array_get_element_count(array));
    const Precision precision = dtype_get_precision(scaled.dtype);
    const int64_t count = array_get_element_count(array) * dtype_get_component_count(scaled.dtype);
    // 1000 is exact and 0.001 is not, so dividing rounds once.
    const double divisor = value_unit_get_ratio(unit, array->axes.values.unit);
    for (int64_t i = 0; i < count; i++) {
        const double value = real_get(scaled.data, precision, i);
        real_set(scaled.data, precision, i, ratio > 1 ? value * ratio : value / divisor);
    }
    unit_set(scaled.axes.values.unit, unit);
    array_free(storage);
    *storage = scaled;
    *array = scaled;
    return true;
}

bool match_convert_array(const MatchRule *rule, const Match *match, const char *unit, Array *array,
                         Array *storage, Error *err) {
    for (const AxisMatch *axis = match->axes; axis < match->axes + match->ndim; axis++)
        if (axis->indices && !select_indices(axis, array, storage, err))
            return false;
    if (!arrange_axes(rule, match, array, storage, err))
        return false;
    return convert_unit(unit, array, storage, err);
}
