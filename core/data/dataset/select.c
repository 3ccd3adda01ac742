#include "core/data/dataset/select.h"

#include <string.h>

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/data/axes/channels.h"
#include "core/data/lazy/crop.h"
#include "core/data/lazy/tiling.h"

static bool has_channel_axis(const Dataset *dataset) {
    return axes_have_channels(&dataset_get_main(dataset)->axes);
}

int64_t dataset_get_channel_count(const Dataset *dataset) {
    return has_channel_axis(dataset) ? dataset_get_main(dataset)->shape.size[0] : 1;
}

static Shape get_selected_shape(const Dataset *dataset, const Selection *selection) {
    const Shape *array_shape = &dataset_get_main(dataset)->shape;
    const int skipped_count = selection->channels && has_channel_axis(dataset);
    Shape shape = {};
    if (selection->channels && selection->channel_count > 1)
        shape.size[shape.ndim++] = selection->channel_count;
    for (int axis = skipped_count; axis < array_shape->ndim - 1; axis++)
        shape.size[shape.ndim++] = array_shape->size[axis];
    shape.size[shape.ndim++] = selection->count;
    return shape;
}

// Unnamed channels are named by their original numbers, since the selection renumbers them.
static json_t *get_selected_names(const json_t *all_names, const Selection *selection) {
    json_t *names = all_names || selection->channel_count > 1 ? json_array() : nullptr;
    for (int64_t i = 0; names && i < selection->channel_count; i++) {
        const int64_t channel = selection->channels[i];
        json_t *name = json_incref(json_array_get(all_names, channel));
        json_array_append_new(names, name ? name : json_sprintf("Channel %lld", channel + 1LL));
    }
    return names;
}

static Axes get_selected_axes(Dataset *dataset, const Selection *selection) {
    Axes axes = dataset_get_main(dataset)->axes;
    axes.ndim += axes.ndim == 0;
    axis_resample(&axes.items[axes.ndim - 1], (double)selection->first, 1);
    if (!selection->channels)
        return axes;

    json_t *names =
        dataset_adopt_json(dataset, get_selected_names(axes_get_channel_names(&axes), selection));
    // Selecting along the first axis discards its coordinates, so it becomes a channel axis.
    Role role = axes.items[0].role;
    if (role != ROLE_NONE && role_get_family(role) != FAMILY_BATCH)
        role = axes_get_family(&axes) == FAMILY_UNNAMED ? ROLE_NONE : ROLE_CHANNEL;
    if (has_channel_axis(dataset))
        axes_remove(&axes, 0);
    if (selection->channel_count > 1)
        axes_insert(&axes, 0, (Axis){.role = role, .labels = names});
    axes.values.labels = selection->channel_count > 1 ? nullptr : names;
    return axes;
}

static bool apply_selection(Array *array, const Selection *selection, bool has_channels,
                            Error *err) {
    Box box = box_from_columns(&array->shape, selection->first, selection->count);
    if (!selection->channels)
        return array_select_box(array, &box, err);
    if (!has_channels) {
        memmove(array->shape.size + 1, array->shape.size, array->shape.ndim * sizeof(int64_t));
        array->shape.size[0] = 1;
        array->shape.ndim++;
        box = box_from_columns(&array->shape, selection->first, selection->count);
    }
    int64_t lowest = INT64_MAX;
    int64_t highest = 0;
    bool is_range = true;
    for (int64_t i = 0; i < selection->channel_count; i++) {
        lowest = min64(lowest, selection->channels[i]);
        highest = max64(highest, selection->channels[i]);
        is_range &= selection->channels[i] == selection->channels[0] + i;
    }
    box.first[0] = lowest;
    box.shape.size[0] = highest - lowest + 1;
    if (!array_select_box(array, &box, err))
        return false;
    return is_range || array_select_indices(array, 0, selection->channels, selection->channel_count,
                                            lowest, err);
}

bool dataset_select(Dataset *dataset, const Selection *selection, Error *err) {
    const Axes axes = get_selected_axes(dataset, selection);
    Shape shape = get_selected_shape(dataset, selection);
    Array *array = dataset_get_main(dataset);
    if (shape_get_last_size(&array->shape) == UNKNOWN_LENGTH)
        shape.size[shape.ndim - 1] = UNKNOWN_LENGTH;
    if (selection->channels && !has_channel_axis(dataset) && array->shape.ndim == MAX_DIMS)
        return fail(err, "shape %s has no room for a channel axis",
                    format_shape(&array->shape).text);
    if (!apply_selection(array, selection, has_channel_axis(dataset), err))
        return false;
    array->shape = shape;
    if (!array_is_stream(array) && !array_exceeds_memory(array, DEVICE_CPU) &&
        !array_load(array, err))
        return false;
    Dataset result = {};
    Array *selected = dataset_adopt(&result, array->name, array, err);
    if (!selected)
        return false;
    selected->axes = axes;
    selected->has_missing_values = array->has_missing_values;
    dataset_replace(dataset, &result);
    return true;
}
