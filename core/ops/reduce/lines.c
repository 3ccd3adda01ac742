#include "core/ops/reduce/lines.h"

#include <stdio.h>
#include <string.h>

#include "core/data/array/gather.h"

// Consumes one name. `*cursor` becomes nullptr after the last.
static AxisName parse_next_name(const char **cursor) {
    const size_t length = strcspn(*cursor, ",");
    AxisName name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)length, *cursor);
    *cursor = (*cursor)[length] ? *cursor + length + 1 : nullptr;
    return name;
}

bool axis_list_has_file(const char *list) {
    while (list)
        if (strcmp(parse_next_name(&list).text, role_names[ROLE_FILE]) == 0)
            return true;
    return false;
}

bool grouping_parse(const char *list, const Array *array, Grouping *grouping, Error *err) {
    *grouping = (Grouping){};
    while (list) {
        const AxisName name = parse_next_name(&list);
        const bool is_all = strcmp(name.text, "all") == 0;
        int named_axis = axes_find_by_name(&array->axes, name.text);
        if (!is_all && strcmp(name.text, role_names[ROLE_FILE]) != 0 &&
            !axes_require(&array->axes, name.text, &named_axis, err))
            return false;
        for (int axis_index = 0; axis_index < array->shape.ndim; axis_index++)
            if (is_all || axis_index == named_axis)
                grouping->bin[axis_index] = array->shape.size[axis_index];
    }
    return true;
}

Shape grouping_get_result_shape(const Shape *shape, const Grouping *grouping) {
    Shape result = *shape;
    for (int axis = 0; axis < shape->ndim; axis++)
        result.size[axis] /= max64(1, grouping->bin[axis]);
    return result;
}

bool grouping_get_lines(const Shape *shape, const Grouping *grouping, Lines *lines) {
    const Shape result = grouping_get_result_shape(shape, grouping);
    bool is_line_layout = true;
    *lines = (Lines){1, 1, 1};
    for (int axis = 0; axis < shape->ndim; axis++) {
        const int64_t bin = max64(1, grouping->bin[axis]);
        *(lines->length == 1 ? &lines->outer : &lines->inner) *= result.size[axis];
        is_line_layout &= shape->size[axis] % bin == 0 && (bin == 1 || lines->inner == 1);
        if (bin > 1)
            *lines = (Lines){lines->outer * lines->inner, lines->length * bin, 1};
    }
    return is_line_layout;
}

bool arrange_lines(Array *array, const Grouping *grouping, Device device, Lines *lines,
                   Error *err) {
    if (grouping_get_lines(&array->shape, grouping, lines))
        return true;
    const Shape shape = array->shape, result = grouping_get_result_shape(&shape, grouping);
    int last = shape.ndim - 1;
    while (last > 0 && grouping->bin[last] <= 1)
        last--;
    View view = view_from_offset(0);
    bool ok = view_add_axis(&view, lines->inner, 1, err);
    for (int axis = last; ok && axis >= 0; axis--)
        ok = view_add_axis(&view, max64(1, grouping->bin[axis]), shape_get_stride(&shape, axis),
                           err);
    for (int axis = last; ok && axis >= 0; axis--)
        ok = view_add_axis(&view, result.size[axis],
                           shape_get_stride(&shape, axis) * max64(1, grouping->bin[axis]), err);
    return ok && array_move_to_device(array, array->dtype, device, err) &&
           array_rearrange(array, &view, (Shape){3, {lines->outer, lines->length, lines->inner}},
                           err);
}
